"""The architecture. Start reading at `transformer`."""
