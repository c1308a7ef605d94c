"""Hidden Markov random fields: states that agree with their neighbours in a graph."""
