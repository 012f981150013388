"""Compiling OpenCL C and HIP for AMD's Instinct cards with clang alone, without ROCm."""
