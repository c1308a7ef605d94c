"""Profile HMMs: a match, an insert and a delete state for each column of an alignment."""
