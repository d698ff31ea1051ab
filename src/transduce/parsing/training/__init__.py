"""Training a parser with the translator's trainer. Only this part of `parsing` needs PyTorch."""
