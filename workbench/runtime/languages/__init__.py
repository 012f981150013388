"""The languages that kernels are written in. `runtime.registry` loads one when it is needed."""
