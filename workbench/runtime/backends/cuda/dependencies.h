// nvcc declares these for every source, and NVRTC doesn't. They are variadic, so that the toolkit's
// own are preferred where a header brings them.
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 900
template <class... T> __device__ void cudaGridDependencySynchronize(T...) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
}
template <class... T> __device__ void cudaTriggerProgrammaticLaunchCompletion(T...) {
    asm volatile("griddepcontrol.launch_dependents;");
}
#endif
