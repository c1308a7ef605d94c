"""Turning recordings into words: word models, their networks, and training from transcripts."""
