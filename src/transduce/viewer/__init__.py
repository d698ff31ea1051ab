"""Recorded attention as a page, a figure or arrays."""
