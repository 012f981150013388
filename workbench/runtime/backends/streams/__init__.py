"""What the drivers for CUDA and HIP share, since their interfaces differ in little but names."""
