"""What runs inside the measuring process: guarded buffers, checked runs and timed runs."""
