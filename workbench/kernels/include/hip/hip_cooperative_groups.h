// HIP's cooperative groups have CUDA's names.
#include <cooperative_groups.h>
