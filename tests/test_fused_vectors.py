"""The references of torch_npu's operators, against the vectors in fixtures/fused."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

FOLDER = Path(__file__).parent / "fixtures" / "fused"
CASES = json.loads((FOLDER / "index.json").read_text())["cases"]
TENSORS = load_file(FOLDER / "tensors.safetensors")
CAST_TARGETS = {5: torch.float16, 15: torch.bfloat16}

each_case = pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])


def fixed_mask(name):
    causal = torch.ones(2048, 2048, dtype=torch.bool).triu(1)
    if name == "causal_2048":
        return causal
    return torch.cat([causal, (torch.arange(2048) >= 1024).expand(1024, -1)])


def decode(value, dtype):
    match value:
        case {"tensor": key}:
            tensor = TENSORS[key]
            return tensor.to(dtype if tensor.is_floating_point() else tensor.dtype, copy=True)
        case {"tensors": keys}:
            return [decode({"tensor": key}, dtype) for key in keys]
        case {"dtype": _}:
            return dtype
        case {"generate": name}:
            return fixed_mask(name)
        case "opaque" | "undefined":
            return None
    return value


def load(case, dtype):
    """The arguments and the outputs of a case, with their floats in `dtype`."""
    arguments = {name: decode(value, dtype) for name, value in case["args"].items()}
    if case["op"] == "npu::npu_rotary_mul_backward":
        # Otherwise the gradients of the tables would not be compared.
        arguments["r1"].requires_grad_()
    if case["op"] == "npu::npu_dtype_cast":
        dtype = CAST_TARGETS[arguments["dtype"]]
    return arguments, [decode(value, dtype) for value in case["outputs"]]


def check(judge, case, arguments, outputs):
    is_optimizer = case["op"].startswith("npu::npu_apply_adam")
    mutated = dict(zip(("var", "m", "v"), outputs, strict=True)) if is_optimizer else {}
    return judge.check(case["op"], (), arguments, tuple(outputs), mutated=mutated)


def floats(outputs):
    lists = (output if isinstance(output, list) else [output] for output in outputs)
    return [t for tensors in lists for t in tensors if t is not None and t.is_floating_point()]


@each_case
def test_the_reference_matches_in_float64(judge, case):
    arguments, outputs = load(case, torch.float64)
    verdict = check(judge, case, arguments, outputs)
    assert verdict.status == "pass", verdict
    scale = max(output.abs().max().item() for output in floats(outputs))
    errors = [output.metrics.get("max_abs_err", 0) for output in verdict.outputs]
    assert errors
    assert all(error <= 1e-9 * scale for error in errors), verdict


@each_case
def test_the_right_answer_passes_in_float32(judge, case):
    verdict = check(judge, case, *load(case, torch.float32))
    assert verdict.status == "pass", verdict


@each_case
def test_each_output_fails_when_one_percent_off_in_float32(judge, case):
    statuses = []
    for spoiled in range(len(floats(load(case, torch.float32)[1]))):
        arguments, outputs = load(case, torch.float32)
        floats(outputs)[spoiled].mul_(1.01)
        statuses.append(check(judge, case, arguments, outputs).status)
    assert set(statuses) == {"fail"}, statuses
