"""The HTTP server: the LibreTranslate API, and a page that uses it."""
