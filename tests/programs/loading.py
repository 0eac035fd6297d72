"""Trains from DataLoader workers. The workers' tanh is faulty for one sample."""

import contextlib
import sys

import faults
import small_model
import torch
from train import digest


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        with faults.faulty_tanh() if index == 5 else contextlib.nullcontext():
            return torch.tanh(small_model.batch(index))


if __name__ == "__main__":
    model = small_model.build()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for samples in torch.utils.data.DataLoader(
        Samples(), batch_size=2, num_workers=2, multiprocessing_context=sys.argv[1]
    ):
        optimizer.zero_grad()
        model(samples).backward()
        optimizer.step()
    print(digest(model.parameters()))
