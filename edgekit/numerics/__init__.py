"""Comparison with evidence, and seeded generators of test data."""
