"""Emission families, one a file. They know nothing of the recursions."""
