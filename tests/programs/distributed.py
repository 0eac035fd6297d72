"""Two ranks train two healthy steps. In a third, rank 1 has faulty kernels.

usage: distributed.py ddp|fsdp2            under torchrun
       distributed.py ddp|fsdp2 RANK       one rank, which meets the other in the current folder
       distributed.py ddp|fsdp2 spawn      both ranks
"""

import contextlib
import os
import sys
from pathlib import Path

import faults
import small_model
import torch
import torch.distributed as dist
from train import digest


def parallelise(model, strategy):
    if strategy == "ddp":
        return torch.nn.parallel.DistributedDataParallel(model)
    from torch.distributed.fsdp import fully_shard

    mesh = dist.init_device_mesh("cpu", (2,))
    for block in model.blocks:
        fully_shard(block, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def main(rank, strategy):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    if rank is None:
        dist.init_process_group("gloo")
    else:
        store = Path("rendezvous").absolute().as_uri()
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    rank = dist.get_rank()
    model = parallelise(small_model.build(), strategy)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)

    for step in range(3):
        with contextlib.ExitStack() as planted:
            if (rank, step) == (1, 2):
                planted.enter_context(faults.faulty_tanh())
                planted.enter_context(faults.faulty_tanh_backward())
            optimizer.zero_grad()
            model(small_model.batch(2 * step + rank)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()

    weights = [p.full_tensor() if strategy == "fsdp2" else p for p in model.parameters()]
    if rank == 0:
        print(digest(weights))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    if sys.argv[2:] == ["spawn"]:
        torch.multiprocessing.spawn(main, (sys.argv[1],), nprocs=2)
    else:
        main(int(sys.argv[2]) if sys.argv[2:] else None, sys.argv[1])
