"""The CUDA driver: NVRTC through `cuda.core`, and NVIDIA's API through `cuda.bindings`."""
