"""Nothing goes unmentioned."""

import json
import signal

import pytest
import torch

from harness import opjudge, python, run
from opjudge import Judge, Unchecked

MIXED = """
import torch
x = torch.ones(4, 4)                                  # passes
torch.ops.aten._foobar(x)                             # has no rule
x.exp(), x.exp()                                      # left out
sparse = x.to_sparse()                                # three that are not visible
sparse.neg()
torch.quantize_per_tensor(x, 0.1, 0, torch.qint8)
"""


def test_counts_add_up():
    result = run(python(MIXED), "--exclude-ops", "exp")
    report = json.loads(opjudge("report", "--format", "json").stdout)

    assert result.status == 0
    assert [report["totals"][count] for count in ("calls", "passed", "skipped")] == [7, 1, 1]
    assert report["unchecked"] == [
        {"kind": "filtered", "what": "--exclude-ops", "count": 2},
        {"kind": "not_visible", "what": "sparse tensors", "count": 2},
        {"kind": "not_visible", "what": "quantised tensors", "count": 1},
    ]
    totals = "1 passed, 0 failed, 1 skipped, 2 left out, 3 not visible, of 7 calls"
    assert totals in result.stderr
    assert totals in opjudge("report").stdout
    assert "abruptly" not in result.stderr


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_nested_tensors_are_counted():
    nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
    with Judge() as judge, judge.capture():
        nested.relu()
    assert judge.unchecked() == [Unchecked("not_visible", "nested tensors", 1)]


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("os._exit(0)", 0, "after aten::exp"),
        ("import pickle; pickle.loads(pickle.dumps(os._exit))(3)", 3, "after aten::exp"),
        ("raise ValueError", 1, "after aten::exp"),
        ("signal.raise_signal(signal.SIGINT)", 128 + signal.SIGINT, "after aten::exp"),
        ("x.tanh()", 128 + signal.SIGKILL, "inside aten::tanh"),
    ],
)
def test_an_abrupt_end_loses_no_call_and_names_the_last(ending, status, words):
    code = f"""import os, signal, torch
kernels = torch.library.Library("aten", "IMPL")
kernels.impl("tanh", lambda x: os.kill(os.getpid(), signal.SIGKILL), "CPU")
x = torch.zeros(8)
for _ in range(500): x.exp()
{ending}
"""
    result = run(python(code))
    assert result.status == status
    assert len(result.having("pass")) == 501
    for summary in (result.stderr, opjudge("report").stdout):
        assert f"Rank 0 ended abruptly {words}" in summary
