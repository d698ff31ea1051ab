"""Published models in, and our models out (docs/pretrained.md)."""
