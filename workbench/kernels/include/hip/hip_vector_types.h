// Nothing to add: every CUDA or HIP build has the vector types.
