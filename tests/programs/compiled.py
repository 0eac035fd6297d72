"""Trains a compiled model. One block stays eager, and is faulty in the last step."""

import contextlib
import json

import faults
import small_model
import torch
from torch._dynamo.utils import counters
from train import digest

model = small_model.build()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
compiled = torch.compile(model)
eager_block = model.blocks[1]
eager_block.forward = torch.compiler.disable(eager_block.forward)

for step in range(3):
    with faults.faulty_tanh() if step == 2 else contextlib.nullcontext():
        optimizer.zero_grad()
        compiled(small_model.batch(step)).backward()
        optimizer.step()

outcome = {
    "weights": digest(model.parameters()),
    "frames": counters["frames"],
    "stats": counters["stats"],
    "graph_breaks": counters["graph_break"].total(),
}
print(json.dumps(outcome))
