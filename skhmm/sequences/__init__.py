"""Reading every form of X, and shaping results like it. Knows nothing of models."""
