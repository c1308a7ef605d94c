"""The public models of sequences."""
