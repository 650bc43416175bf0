"""Measurement against model, other labs' files, materials and reports."""
