"""The paper's experiments, one module each: `ablations`, `layers`, `rivals` and `positions`."""
