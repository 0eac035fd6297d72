"""Whole training runs through `opjudge run`."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import opjudge, program, run

DEMO = Path(__file__).parent.parent / "examples" / "faulty_kernel.py"


@functools.cache
def plain_output(model):
    return subprocess.check_output(program("train.py", model), text=True)


@pytest.mark.parametrize("remote", [False, True], ids=["embedded", "mtls"])
@pytest.mark.parametrize("model", ["gpt2", "llama", "convnet"])
def test_healthy_training_passes_and_is_unchanged(model, remote, server):
    result = run(program("train.py", model), *(server.flags if remote else []))

    assert result.having("fail") == []
    assert result.status == 0, result.stderr
    assert result.stdout == plain_output(model)
    assert len(result.having("pass")) > 0.85 * len(result.verdicts)
    assert len({verdict["id"] for verdict in result.verdicts}) == len(result.verdicts)
    for phase in ("forward", "backward", "optimizer"):
        assert {0, 1, 2} <= {v["step"] for v in result.having("pass") if v["phase"] == phase}


def test_demo_names_the_faulty_operator_and_nothing_else():
    result = run([sys.executable, DEMO], "--db", "demo.db", "--run-id", "demo")

    assert result.status == 1
    assert [(v["op"], v["step"], v["module"]) for v in result.having("fail")] == [
        ("aten::gelu", step, f"gpt_neox.layers.{layer}.mlp.act")
        for step in range(3)
        for layer in range(2)
    ]
    first = result.having("fail")[0]
    path, line = first["source"].rsplit(":", 1)
    assert "self.act(" in Path(path).read_text().splitlines()[int(line) - 1]

    report = opjudge("report", "--db", "demo.db").stdout
    for text in (result.stderr, report):
        assert "aten::gelu" in text
        assert first["module"] in text
        assert f"{Path(path).name}:{line}" in text
    stored = json.loads(opjudge("report", "demo", "--db", "demo.db", "--format", "json").stdout)
    assert stored["verdicts"] == result.verdicts
    assert "demo" in opjudge("runs", "--db", "demo.db").stdout
