"""Learning from known states."""
