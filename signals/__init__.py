"""Signal processing in plain numpy and scipy."""
