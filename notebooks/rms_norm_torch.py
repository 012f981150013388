"""Run the winner that `03_cuda_kernel.ipynb` stored on torch tensors, also inside a CUDA graph."""

import torch

from workbench.runtime import Database

rms_norm = Database().kernel("rms_norm")
x = torch.randn(1000, 4096, dtype=torch.bfloat16, device="cuda")
weight = torch.randn(4096, dtype=torch.bfloat16, device="cuda")


def check(y):
    right = torch.nn.functional.rms_norm(x.float(), [4096], weight.float(), 1e-6)
    torch.testing.assert_close(y, right.to(y.dtype))


check(rms_norm(x=x, weight=weight))

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = rms_norm(x=x, weight=weight)
x.normal_()
graph.replay()
check(y)
print(f"Matches torch, called and replayed. {rms_norm.selection}")
