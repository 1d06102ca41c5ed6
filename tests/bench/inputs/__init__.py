"""Generators of the inputs that benchmarks share."""
