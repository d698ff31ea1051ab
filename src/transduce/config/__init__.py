"""Typed settings, the presets, and changes to them by name."""

from transduce.config.settings import ModelConfig, Recipe, SearchConfig, Settings

__all__ = ["ModelConfig", "Recipe", "SearchConfig", "Settings"]
