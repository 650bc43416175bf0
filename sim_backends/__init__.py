"""Simulated devices at the wire, and benches that couple them to a model."""
