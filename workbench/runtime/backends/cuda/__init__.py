"""The CUDA back end: NVRTC through `cuda.core`, and the driver through `cuda.bindings`."""
