"""CUDA C++ and HIP on the CPU: a driver that gives a verdict but no time."""
