// HIP's half types have CUDA's names, and one header serves both languages.
#include <cuda_fp16.h>
