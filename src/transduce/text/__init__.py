"""Lines, encodings and languages."""
