def serve() -> None:
    """Serve models over HTTP."""
