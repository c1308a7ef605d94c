"""Transformers that work on each step of a batch of sequences."""
