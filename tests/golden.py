"""msprobe's golden cases."""

import json
from pathlib import Path

from safetensors.torch import load_file

import opjudge

FOLDER = Path(__file__).parent / "fixtures" / "msprobe"
CASES = {case["name"]: case for case in json.loads((FOLDER / "index.json").read_text())["cases"]}
TENSORS = load_file(FOLDER / "cases.safetensors")

HEALTHY = {name for name in CASES if name.endswith(("_healthy", "_equal", "_matching"))} | {
    "int32_vs_int64",
    "overflow_fp16",
    "quant_off_by_one",
    "zero_all",
    "zero_reference",
}


def compare(name, standard, output="device", peer=True, op=True):
    return opjudge.compare(
        TENSORS[f"{name}.{output}"],
        TENSORS[f"{name}.reference"],
        TENSORS[f"{name}.peer"] if peer else None,
        standard,
        CASES[name]["api"] if op else None,
    )
