"""Triton's interpreter as a device, which gives a verdict but no time."""
