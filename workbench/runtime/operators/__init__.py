"""Kernels as torch operators. Only `Database.torch_op` imports these modules, and they torch.

A call goes from `Operator`, which torch.compile traces, through torch's dispatcher to `Launcher`.
While compiling, it goes to `Interface` instead, which knows only shapes and types.
"""
