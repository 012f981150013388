"""Kernels as torch operators. These modules import torch, so only `Database.torch_op` loads them.

A call goes from `Operator`, which torch.compile traces, through torch's dispatcher to `Launcher`.
While compiling, it goes to `Interface` instead, which knows only shapes and types.
"""
