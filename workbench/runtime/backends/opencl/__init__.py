"""The OpenCL driver, on pyopencl."""
