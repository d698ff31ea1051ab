"""Beam search, and the protocol through which it sees a model."""
