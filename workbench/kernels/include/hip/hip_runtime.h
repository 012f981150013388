// Nothing to add: the words of HIP's device side are known to every CUDA or HIP build.
