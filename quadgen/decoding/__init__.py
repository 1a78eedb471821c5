"""T5 under the grammar: the model's step, the search, and the ways to read its hypotheses."""
