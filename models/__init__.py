"""The forward model of a printed diffractive network, and its training."""
