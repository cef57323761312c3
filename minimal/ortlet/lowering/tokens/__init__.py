"""From logits to a token, for `ortlet.generate` and the search operators.

These work on concrete tensors with a plan that runs each step at once. Scores are one row of floats, with an element
for each token of the vocabulary, and Python never goes over them.
"""
