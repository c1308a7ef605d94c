"""Learning an HMM's parameters from encoded sequences, for any emission family."""
