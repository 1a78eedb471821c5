"""Meaning beyond the words: the phrase encoder, categories by name, and themes."""
