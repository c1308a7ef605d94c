"""Giving whole sequences a label."""
