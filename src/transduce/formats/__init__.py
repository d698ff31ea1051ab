"""Segments out of tables and translation memories, and out of and back into documents."""
