"""Capture on an accelerator: the simulated one, whose memory only a well-ordered copy can read."""

import contextlib
import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import harness

PROGRAM = "on_device.py"
ON_HOST = ("filtered", "calls on the CPU alone")


@dataclass
class Checked(harness.Run):
    # Counts by kind and by what they count.
    unchecked: dict

    def statuses(self, *ops):
        return [verdict["status"] for verdict in self.verdicts if verdict["op"] in ops]

    def returned(self, scenario):
        return json.loads(self.stdout)[scenario]


def check(*scenarios, flags=()):
    run = harness.run(harness.program(PROGRAM, *scenarios), *flags)
    assert run.verdicts, run.stderr
    report = json.loads(harness.opjudge("report", "--format", "json").stdout)
    unchecked = {(entry["kind"], entry["what"]): entry["count"] for entry in report["unchecked"]}
    return Checked(**vars(run), unchecked=unchecked)


@pytest.fixture(scope="module")
def alone():
    """What the scenarios return without opjudge."""
    command = harness.program(PROGRAM, "habits", "agreement", "training")
    return json.loads(subprocess.check_output(command, timeout=harness.TIME_LIMIT))


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("healthy")):
        return check(
            "training", "views", "side_stream", "non_blocking", "fallback", "graph", "on_host"
        )


def test_the_simulator_has_an_accelerators_habits(alone):
    assert alone["habits"] == {
        "through_pointer": False,
        "through_copy": True,
        "before_event": False,
        "after_event": True,
        "unordered": False,
        "ordered": True,
        "synchronizations": 2,
        "event_waits": 1,
        "double": "torch.float32",
        "mask": ["torch.uint8", 32],
    }


def test_the_simulator_computes_rightly(alone):
    assert alone["agreement"] == {
        "gradients": True,
        "dropout_values": [0, 2],
        "dropout_gradient": True,
    }


def test_a_healthy_device_has_no_failure(healthy):
    assert healthy.having("fail") == []
    assert healthy.status == 0, healthy.stderr
    assert healthy.having("skip") == []
    phases = {verdict["phase"] for verdict in healthy.having("pass")}
    assert phases == {"forward", "backward", "optimizer"}


def test_the_weights_are_unchanged(healthy, alone):
    assert healthy.returned("training")["weights"] == alone["training"]["weights"]


def test_capture_does_not_synchronize_the_device(healthy, alone):
    assert alone["training"]["synchronizations"] == 0
    assert healthy.returned("training")["synchronizations"] == 0


def test_the_devices_own_matmul_is_one_call(healthy):
    assert healthy.statuses("aten::matmul") == ["pass"] * 6
    assert len(healthy.statuses("aten::matmul_backward")) == 6
    assert healthy.statuses("aten::bmm") == []


def test_views_are_captured_with_their_values(healthy):
    assert healthy.statuses("aten::sin", "aten::sin_", "aten::sin.out") == ["pass"] * 7


def test_copies_follow_the_stream_of_the_call(healthy):
    assert healthy.statuses("aten::cos") == ["pass"] * 2


def test_non_blocking_copies_pass(healthy):
    path = harness.PROGRAMS / PROGRAM
    lines = enumerate(path.read_text().splitlines(), 1)
    sources = [f"{path}:{number}" for number, line in lines if line.endswith("# non-blocking")]
    assert [(v["op"], v["status"]) for v in healthy.verdicts if v["source"] in sources] == [
        ("aten::_to_copy", "pass"),
        ("aten::_to_copy", "pass"),
        ("aten::copy_", "pass"),
        ("aten::copy_", "pass"),
    ]
    assert healthy.returned("non_blocking")


def test_calls_that_fall_back_to_the_cpu_are_counted_apart(healthy):
    counts = {what: n for (kind, what), n in healthy.unchecked.items() if kind == "cpu_fallback"}
    assert counts == {"aten::erf": 2, "aten::flip": 1}
    assert healthy.statuses(*counts) == []


def test_the_graphs_of_a_backend_that_loads_late_are_counted_and_not_copied_from(healthy):
    assert healthy.unchecked["not_visible", "calls recorded into a graph"] == 1
    assert healthy.unchecked["region", "graph replays"] == 1
    assert healthy.statuses("aten::abs") == []


def test_calls_on_the_cpu_are_left_out_unless_asked_for(healthy):
    assert healthy.statuses("aten::sinh") == []
    assert healthy.unchecked[ON_HOST] > 0

    everything = check("on_host", flags=["--include-cpu"])
    assert everything.statuses("aten::sinh") == ["pass"]
    assert ON_HOST not in everything.unchecked


def test_a_cast_to_float64_that_gives_float32_is_no_failure():
    run = check("widening")
    assert len(run.statuses("aten::_to_copy")) == 2
    assert run.having("fail") == []


def test_planted_faults_are_found_with_their_module():
    run = check("faults")
    assert run.status == 1
    assert [(v["op"], v["phase"], v["module"]) for v in run.having("fail")] == [
        ("aten::gelu", "forward", "activation"),
        ("aten::tanh_backward", "backward", "squash"),
        ("aten::_to_copy", "forward", "upload"),
        ("aten::_to_copy", "forward", "download"),
    ]


def test_calls_before_a_sudden_exit_are_judged():
    run = check("sudden_exit")
    assert run.statuses("aten::sin") == ["pass"] * 20
    assert run.statuses("aten::cos") == ["fail"]


def test_hf32_is_read_from_the_backends_module():
    assert check("hf32").statuses("aten::mm") == ["fail", "pass"]


def test_a_fault_on_the_device_is_reproduced_replaced_and_checked_again():
    replaced = check("faulty_and_overflowing", flags=["--fix=tanh", "--self-check=repeat"])
    assert replaced.returned("faulty_and_overflowing") == pytest.approx(math.tanh(2))
    [failed] = replaced.having("fail")
    assert harness.opjudge("repro", failed["id"], "--out", ".").returncode == 0
    Path("driver.py").write_text(
        "import simulator\n(fault := simulator.fault('aten::tanh')).__enter__()"
    )
    paths = {"PYTHONPATH": str(Path(__file__).parent)}
    for module, status in [("driver", 1), ("simulator", 0)]:
        command = [sys.executable, "repro.py", "--load", module]
        done = subprocess.run(
            command, env=os.environ | paths, capture_output=True, text=True, check=False
        )
        assert (done.returncode, "on sim" in done.stdout) == (status, True), done.stderr


def test_only_an_overflow_leaves_the_device():
    checked = check("faulty_and_overflowing", "downloads", flags=["--overflow-only"])
    assert [(v["op"], v["outputs"][0]["dtype"], v["overflow"]) for v in checked.verdicts] == [
        ("aten::exp", "float32", "out_of_range"),
        ("aten::_to_copy", "float16", "out_of_range"),
        ("aten::_to_copy", "float16", "out_of_range"),
    ]
