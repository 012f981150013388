"""Inputs, expected results, tolerances and the comparison. NumPy only."""
