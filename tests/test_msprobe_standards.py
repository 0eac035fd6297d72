"""msprobe's and CANN's standards, on golden cases and on replayed calls."""

import json
import math

import pytest
import torch

import golden
import harness
import opjudge

aten = torch.ops.aten
STATUSES = {"pass": "pass", "warning": "warn", "error": "fail", "skip": "skip"}
FIXED = ["msprobe", "msprobe-three-way", "cann-l0", "cann-l1", "cann-l2"]


def expected_status(name, version, verdict):
    case = golden.CASES[name]
    if f"{version}.{verdict}" not in case["known_faults"]:
        block = case[version]["device" if verdict == "two_way" else "three_way"]
        return STATUSES[block["status"].lower()]
    if name.startswith("empty"):
        return "skip"
    return "pass" if name in golden.HEALTHY else "fail"


@pytest.mark.parametrize("name", golden.CASES)
@pytest.mark.parametrize("output", ["device", "peer"])
def test_metrics_are_msprobes(name, output):
    case = golden.CASES[name]
    metrics = golden.compare(name, "msprobe", output).outputs[0].metrics
    for version in {"current", "july2025"} & case.keys():
        expected = {k: float(v) for k, v in case[version][output].items() if k != "status"}
        if (name, output) == ("quant_wraparound", "device"):
            expected["max_abs_err"] = 255  # msprobe subtracts in int8
        for key, value in expected.items():
            want = pytest.approx(value, rel=1e-6, abs=0) if math.isfinite(value) else None
            assert metrics[key] == want, key


@pytest.mark.parametrize("name", golden.CASES)
def test_two_way_status(name):
    verdict = golden.compare(name, "msprobe", peer=False)
    assert verdict.status == expected_status(name, "current", "two_way"), verdict.reason


@pytest.mark.parametrize("name", golden.CASES)
def test_three_way_status(name):
    # Only the older version reaches the API lists, and only the newer one has levels.
    listed = golden.CASES[name].get("july2025", {}).get("three_way", {}).get("standard")
    version = "current" if listed in (None, "benchmark") else "july2025"
    verdict = golden.compare(name, "msprobe-three-way")
    assert verdict.status == expected_status(name, version, "three_way"), verdict.reason


@pytest.mark.parametrize(
    ("times", "statuses"),
    [
        (1.1, "pass pass pass"),
        (1.35, "pass pass fail"),
        (1.8, "pass fail fail"),
        (2.1, "fail fail fail"),
    ],
)
def test_cann_levels(times, statuses):
    reference = torch.linspace(1, 9, 1000, dtype=torch.float64)
    actual, baseline = ((reference * (1 + error)).float() for error in (times * 1e-3, 1e-3))
    verdicts = [opjudge.compare(actual, reference, baseline, f"cann-l{n}") for n in range(3)]
    assert [verdict.status for verdict in verdicts] == statuses.split()


def test_cann_counts_errors_in_small_values():
    reference = torch.full((100,), 1e-5, dtype=torch.float64)
    actual = reference.float()
    actual[:2] *= 2
    assert opjudge.compare(actual, reference, reference.float(), "cann-l0").status == "pass"
    actual[2] *= 2
    assert "small values" in opjudge.compare(actual, reference, reference.float(), "cann-l0").reason


@pytest.mark.parametrize("standard", FIXED)
def test_replayed_calls(judge, standard):
    def status(op, args, result):
        return judge.check(op, args, {}, result, standard=standard).status

    a, b = torch.randn(2, 32, 32, generator=torch.Generator().manual_seed(0)).bfloat16()
    assert status(aten.mm.default, (a, b), a @ b) == "pass"
    assert status(aten.mm.default, (a, b), a @ b * 1.05) == "fail"
    assert status(aten.mm.default, (a, b), (a @ b).float()) == "fail"
    tenth = torch.full((4,), 0.1)
    assert status(aten.gt.Scalar, (tenth, 0.1), tenth > 0.1) == "pass"

    tied, values = torch.tensor([7.0, 1, 7]), torch.tensor([7.0, 7])
    for indices, expected in (([0, 2], "pass"), ([2, 0], "pass"), ([0, 1], "fail")):
        assert status(aten.topk.default, (tied, 2), (values, torch.tensor(indices))) == expected


def test_a_failure_outranks_a_later_warning(judge):
    x = torch.linspace(3, 5, 100)
    results = [x.exp() * 1.1, x.exp() * 1.0003]
    verdict = judge.check(aten._foreach_exp.default, ([x, x],), {}, results, standard="msprobe")
    assert verdict.status == "fail"
    assert "result 0[0]" in verdict.reason


def test_a_call_may_override_its_judges_standard():
    x = torch.linspace(3, 5, 100)
    call = (aten.exp.default, (x,), {}, x.exp() * 1.0003)
    with opjudge.Judge(standard="msprobe") as judge:
        assert judge.check(*call).status == "warn"
        assert judge.check(*call, standard="calibrated").status == "fail"
        with pytest.raises(ValueError, match="no standard named 'strict'"):
            judge.check(*call, standard="strict")


def test_a_warning_is_judged_and_shown_but_does_not_fail_the_run():
    program = """
import torch
x = torch.tensor([3.0, 4.0, 5.0])
slightly_off = x.exp2() * 1.0003
library = torch.library.Library("aten", "IMPL")
library.impl("exp2", lambda x: slightly_off, "CPU")
x.exp2()
"""
    flags = ["--standard", "msprobe", "--ops", "aten::exp2"]
    run = harness.run(harness.python(program), *flags)
    assert run.status == 0, run.stderr
    assert [verdict["status"] for verdict in run.verdicts] == ["pass", "warn"]
    assert "WARN  aten::exp2 (float32, threshold)" in run.stderr
    assert "1 passed, 1 warned, 0 failed, 0 skipped" in run.stderr

    report = json.loads(harness.opjudge("report", "--format", "json").stdout)
    assert (report["totals"]["warned"], report["totals"]["complete"]) == (1, True)
    assert [group["op"] for group in report["warnings"]] == ["aten::exp2"]
    row = harness.opjudge("runs").stdout.splitlines()[1]
    assert row.split()[3:8] == ["warn", "1", "1", "0", "0"]
