"""The bench file, the procedures and the runner."""
