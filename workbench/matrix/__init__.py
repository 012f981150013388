"""Matrix-instruction layouts and microscaling formats. NumPy only."""
