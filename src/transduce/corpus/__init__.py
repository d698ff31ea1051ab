"""Sentence pairs: reading, cleaning and batching."""
