"""Send PyTorch's OpInfo database through the product, then spoil each output and count catches."""

import argparse
import contextlib
import itertools
import random
import re
import sys
import types
import unittest
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

import opjudge

DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.int64)
# Some entries generate thousands of samples, and making them is what takes the time.
SAMPLES_TO_DRAW_FROM = 40


@dataclass
class Findings:
    # Each verdict, with the entry and dtype that led to it.
    verdicts: list[tuple[str, opjudge.Verdict]] = field(default_factory=list)
    # Samples that raise under capture and not without it.
    raised: list[str] = field(default_factory=list)
    spoiled: int = 0
    misses: list[str] = field(default_factory=list)
    # Further misses, in outputs that get no metrics, such as workspaces.
    uncompared: list[str] = field(default_factory=list)

    def false_alarms(self) -> list[str]:
        return [f"{at}: {v.op}: {v.reason}" for at, v in self.verdicts if v.status == "fail"]

    def crashes(self) -> list[str]:
        died = [f"{at}: {v.op}: {v.reason}" for at, v in self.verdicts if v.cause == "worker_died"]
        return self.raised + died

    def operators(self) -> set[str]:
        return {verdict.op for _, verdict in self.verdicts}

    def judged(self) -> set[str]:
        return {verdict.op for _, verdict in self.verdicts if verdict.status != "skip"}

    def skips(self) -> Counter[str]:
        return Counter(f"{v.op}: {v.reason}" for _, v in self.verdicts if v.status == "skip")


def load_entries() -> list[Any]:
    # The database imports this package only for a base class.
    placeholder = types.ModuleType("expecttest")
    vars(placeholder)["TestCase"] = unittest.TestCase
    sys.modules.setdefault("expecttest", placeholder)
    from torch.testing._internal.common_methods_invocations import op_db

    return list(op_db)


def draw_samples(entry: Any, dtype: torch.dtype, count: int, seed: int, device: str) -> list[Any]:
    torch.manual_seed(seed)
    differentiable = entry.supports_autograd and dtype in entry.supported_backward_dtypes(device)
    differentiable &= dtype.is_floating_point
    generated = entry.sample_inputs(device, dtype, requires_grad=differentiable, set_seed=False)
    samples = list(itertools.islice(generated, max(count, SAMPLES_TO_DRAW_FROM)))
    return random.Random(f"{seed} {dtype}").sample(samples, min(count, len(samples)))


def run_sample(entry: Any, sample: Any, gradients: list[torch.Tensor]) -> None:
    """Run it forward and backward. An empty `gradients` is filled, for a second run to reuse."""
    result = entry(sample.input, *sample.args, **sample.kwargs)
    outputs = [t for t in tree_leaves(result) if torch.is_tensor(t) and t.requires_grad]
    arguments = tree_leaves((sample.input, sample.args, sample.kwargs))
    inputs = [t for t in arguments if torch.is_tensor(t) and t.requires_grad]
    outputs = [t for t in outputs if t.layout == torch.strided]
    if outputs and inputs:
        gradients[:] = gradients or [torch.randn_like(output) for output in outputs]
        torch.autograd.grad(outputs, inputs, gradients, allow_unused=True)


def error_of(entry: Any, sample: Any, gradients: list[torch.Tensor], context: Any) -> str | None:
    try:
        with context:
            run_sample(entry, sample, gradients)
    except (AssertionError, RuntimeError, TypeError) as error:
        return repr(error)
    return None


def is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor._is_zerotensor()


def snapshot(values: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), values)


class Recorder(TorchDispatchMode):
    """Keeps the first call of each operator and dtypes that has something to spoil."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[Any] = set()
        self.calls: list[tuple[Any, Any, Any, Any]] = []

    def __torch_dispatch__(self, op: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [t for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)]
        key = (op, frozenset(t.dtype for t in tensors))
        # Another draw is as right as the first, and views compute nothing.
        draws = torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name()
        if draws or op.is_view or key in self.seen or not all(map(is_plain, tensors)):
            return op(*args, **kwargs)
        before = snapshot((args, kwargs))
        result = op(*args, **kwargs)
        outputs = [t for t in tree_leaves(result) if torch.is_tensor(t)]
        if outputs and all(map(is_plain, outputs)) and outputs[0].numel() > 1:
            self.seen.add(key)
            self.calls.append((op, *before, snapshot(result)))
        return result


def spoil(tensor: torch.Tensor, chance: random.Random) -> torch.Tensor | None:
    """Move one finite element by half the largest magnitude, or by 1 if it is an integer."""
    flat = tensor.flatten().clone()
    finite = flat.isfinite().nonzero().flatten()
    if len(finite) == 0:
        return None
    index = finite[chance.randrange(len(finite))]
    if flat.dtype == torch.bool:
        flat[index] = ~flat[index]
    elif flat.is_floating_point() or flat.is_complex():
        flat[index] -= (flat[finite].abs().max() / 2 or 1) * (flat[index].sgn() or 1)
    else:
        flat[index] = flat[index].long() + 1
    return flat.view(tensor.shape)


def spoiled_results(result: Any, chance: random.Random) -> Iterator[tuple[int, Any]]:
    leaves, structure = tree_flatten(result)
    for index, leaf in enumerate(leaves):
        if torch.is_tensor(leaf) and (wrong := spoil(leaf, chance)) is not None:
            yield index, tree_unflatten([*leaves[:index], wrong, *leaves[index + 1 :]], structure)


def count_catches(judge: opjudge.Judge, recorder: Recorder, seed: int, found: Findings) -> None:
    chance = random.Random(seed)
    for op, args, kwargs, result in recorder.calls:
        if judge.check(op, args, kwargs, result).status != "pass":
            continue
        for index, wrong in spoiled_results(result, chance):
            found.spoiled += 1
            verdict = judge.check(op, args, kwargs, wrong)
            if verdict.status == "fail":
                continue
            output = verdict.outputs[sum(leaf is not None for leaf in tree_leaves(wrong)[:index])]
            listing = found.misses if output.metrics else found.uncompared
            listing.append(f"{op.name()} output {index} {output.dtype}")


def sweep(
    judge: opjudge.Judge, entries: list[Any], samples: int, seed: int, device: str = "cpu"
) -> Findings:
    found = Findings()
    recorder = Recorder()
    seen = len(judge.verdicts())
    for entry, dtype in itertools.product(entries, DTYPES):
        if dtype not in entry.supported_dtypes(device):
            continue
        place = f"{entry.full_name} {dtype}"
        for sample in draw_samples(entry, dtype, samples, seed, device):
            gradients: list[torch.Tensor] = []
            if error_of(entry, sample, gradients, contextlib.nullcontext()):
                # PyTorch cannot run this sample there, or lacks its backward.
                continue
            if error := error_of(entry, sample, gradients, judge.capture()):
                found.raised.append(f"{place}: {error}")
            error_of(entry, sample, gradients, recorder)
        verdicts = judge.verdicts()
        found.verdicts += [(place, verdict) for verdict in verdicts[seen:]]
        seen = len(verdicts)
    count_catches(judge, recorder, seed, found)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", type=int, default=5, help="at most, per entry and dtype")
    parser.add_argument("--entries", default="", help="a pattern that their names must contain")
    parser.add_argument("--device", default="cpu", help="the one under test")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    entries = [entry for entry in load_entries() if re.search(options.entries, entry.full_name)]
    with opjudge.Judge() as judge:
        found = sweep(judge, entries, options.samples, options.seed, options.device)

    skips = [f"{what} ({count} calls)" for what, count in sorted(found.skips().items())]
    listings = {"false alarm": found.false_alarms(), "crash": found.crashes(), "skip": skips}
    listings |= {"miss": found.misses, "miss, not compared": found.uncompared}
    for title, lines in listings.items():
        for line in lines:
            print(f"{title}: {line}")
    judged, operators = len(found.judged()), len(found.operators())
    caught = found.spoiled - len(found.misses) - len(found.uncompared)
    print(f"Entries: {len(entries)}; calls: {len(found.verdicts)}; skips: {found.skips().total()}")
    print(f"False alarms: {len(found.false_alarms())}")
    print(f"Crashes: {len(found.crashes())}")
    print(f"Operators judged: {judged} of {operators} ({judged / max(operators, 1):.1%})")
    print(f"Spoiled outputs caught: {caught} of {found.spoiled}")
    sys.exit(1 if found.false_alarms() or found.crashes() else 0)


if __name__ == "__main__":
    main()
