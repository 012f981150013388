"""Baselines: other ways to a kernel's result, checked and timed as the kernel is."""
