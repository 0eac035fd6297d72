"""Measure false alarms and catches on a folder of labelled calls.

FOLDER holds `healthy/` and `faulty/`. docs/standards.md describes their files.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

import opjudge


@dataclass(frozen=True)
class Case:
    name: str
    # The kind of fault, or the group of a healthy call.
    kind: str
    op: Any
    args: list[Any]
    kwargs: dict[str, Any]
    result: Any
    mutated: dict[int | str, Any]
    allow_tf32: bool


@dataclass(frozen=True)
class Judged:
    name: str
    kind: str
    status: str
    reason: str


def restride(dense: torch.Tensor, stride: list[int]) -> torch.Tensor:
    """Lay the values out with these strides, which may overlap."""
    if dense.numel() == 0:
        return dense
    span = 1 + sum((size - 1) * step for size, step in zip(dense.shape, stride, strict=True))
    storage = dense.new_zeros(span)
    storage[torch.arange(span).as_strided(dense.shape, stride)] = dense
    return storage.as_strided(dense.shape, stride)


def decode(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [decode(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        dense = tensors[value["tensor"]]
        return restride(dense, value["stride"]) if "stride" in value else dense.clone()
    ((kind, name),) = value.items()
    if kind == "float":
        return float(name)
    return torch.device(name) if kind == "device" else getattr(torch, name)


def load(folder: Path) -> Iterator[Case]:
    tensors = load_file(folder / "tensors.safetensors")
    for text in (folder / "calls.jsonl").read_text().splitlines():
        line = json.loads(text)
        name, _, overload = line["op"].removeprefix("aten::").partition(".")
        yield Case(
            name=f"{line['id']} {line['op']} ({line['source']})",
            kind=line.get("fault") or line["group"],
            op=getattr(getattr(torch.ops.aten, name), overload or "default"),
            args=decode(line["args"], tensors),
            kwargs={key: decode(value, tensors) for key, value in line["kwargs"].items()},
            result=decode(line["result"], tensors),
            mutated={
                int(key) if key.isdigit() else key: decode(value, tensors)
                for key, value in line.get("mutated", {}).items()
            },
            allow_tf32=line["flags"]["allow_tf32_conv" if "conv" in name else "allow_tf32_matmul"],
        )


def judge_all(judge: opjudge.Judge, folder: Path) -> list[Judged]:
    judged = []
    for case in load(folder):
        verdict = judge.check(
            case.op,
            case.args,
            case.kwargs,
            case.result,
            mutated=case.mutated,
            allow_tf32=case.allow_tf32,
        )
        judged.append(Judged(case.name, case.kind, verdict.status, verdict.reason))
    return judged


def print_rate(title: str, judged: list[Judged], status: str) -> None:
    totals = Counter(call.kind for call in judged)
    counts = Counter(call.kind for call in judged if call.status == status)
    share = counts.total() / max(len(judged), 1)
    print(f"{title}: {counts.total()} of {len(judged)} ({share:.2%})")
    for kind, total in sorted(totals.items()):
        print(f"  {kind:<28}{counts[kind]:>5} of {total}")


def print_surprises(judged: list[Judged], expected: str) -> None:
    for call in judged:
        if call.status != expected:
            print(f"{call.status} {call.kind} {call.name}: {call.reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--list", action="store_true", help="list each false alarm, miss and skip")
    parser.add_argument("--standard", default="calibrated")
    options = parser.parse_args()
    for part in ("healthy", "faulty"):
        if not (options.folder / part / "calls.jsonl").is_file():
            parser.error(f"{options.folder} has no {part}/calls.jsonl")

    with opjudge.Judge(standard=options.standard) as judge:
        healthy = judge_all(judge, options.folder / "healthy")
        faulty = judge_all(judge, options.folder / "faulty")
    if options.list:
        print_surprises(healthy, "pass")
        print_surprises(faulty, "fail")
    print_rate("False alarms", healthy, "fail")
    print_rate("Healthy calls skipped", healthy, "skip")
    print_rate("Faults caught", faulty, "fail")


if __name__ == "__main__":
    main()
