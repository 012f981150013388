"""Running Nsight Compute, reading its report, and drawing findings from the numbers."""
