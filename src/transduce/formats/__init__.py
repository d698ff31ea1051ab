"""Segments out of tables, JSON lines and translation memories."""
