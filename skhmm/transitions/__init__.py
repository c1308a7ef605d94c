"""How the hidden state moves: what is allowed, its probabilities, and learning them."""
