"""Four steps of a small model. With an argument, its tanh is wrong and it trains for minutes."""

import contextlib
import sys
import time

import faults
import torch
from torch import nn

faulty = len(sys.argv) > 1
model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 4), nn.Tanh()))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
with faults.faulty_tanh() if faulty else contextlib.nullcontext():
    for _ in range(3000 if faulty else 4):
        model(torch.ones(2, 4)).sum().backward()
        optimizer.step()
        time.sleep(0.1 * faulty)
print("finished")
