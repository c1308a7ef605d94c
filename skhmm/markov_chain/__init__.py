"""Markov chains of any order, whose states are the symbols themselves."""
