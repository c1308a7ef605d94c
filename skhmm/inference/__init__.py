"""Forward, backward and Viterbi recursions: arrays in, arrays out.

Knows nothing of scikit-learn or of any emission family.
"""
