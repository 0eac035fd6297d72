"""The Python interface."""

import os
import signal

import pytest
import torch

import opjudge
from harness import children, line_of

aten = torch.ops.aten


def test_check_tells_right_from_wrong(judge):
    a, b = torch.randn(32, 64), torch.randn(64, 16)
    right = judge.check(aten.mm.default, (a, b), {}, a @ b)  # the claim
    wrong = judge.check("aten::mm", (), {"mat2": b, "self": a}, a @ b * 1.001)

    assert (right.status, wrong.status) == ("pass", "fail")
    assert (right.op, right.source) == ("aten::mm", line_of(__file__, "# the claim"))
    assert (right.outputs[0].dtype, right.outputs[0].shape) == ("float32", [32, 16])
    assert right.outputs[0].metrics["rmse"] < 1e-5 < wrong.outputs[0].metrics["rmse"]
    assert judge.verdicts()[-2:] == [right, wrong]


@pytest.mark.parametrize("key", [0, "self"])
def test_check_judges_mutated_arguments(judge, key):
    x = torch.randn(16)
    assert judge.check(aten.add_.Tensor, (x, 2.0), {}, x + 2, {key: x + 2}).status == "pass"
    assert judge.check(aten.add_.Tensor, (x, 2.0), {}, x + 2, {key: x}).status == "fail"
    assert judge.check(aten._foreach_neg_.default, ([x],), {}, None, {key: [-x]}).status == "pass"


def test_check_takes_every_kind_of_argument(judge):
    x = torch.randn(2, 3, 4, 4)
    options = {
        "dtype": torch.bfloat16,
        "layout": torch.strided,
        "device": torch.device("cpu"),
        "memory_format": torch.channels_last,
    }
    calls = [
        (aten._to_copy.default, (x,), options),
        (aten.gelu.default, (x,), {"approximate": "tanh"}),
        (aten.index.Tensor, (x, [None, torch.tensor([2, 0])]), {}),
        (aten.max.dim, (x, 1, True), {}),
        (aten.mul.Scalar, (x, 1j), {}),
        (aten._local_scalar_dense.default, (x[0, 0, 0, 0],), {}),
    ]
    for op, args, kwargs in calls:
        verdict = judge.check(op, args, kwargs, op(*args, **kwargs))
        assert verdict.status == "pass", verdict


def test_wrong_structure_fails(judge):
    x = torch.randn(4, 4)
    assert judge.check(aten.exp.default, (x,), {}, x.exp()[:3]).cause == "structure"
    assert judge.check(aten.exp.default, (x,), {}, x.exp().double()).cause == "structure"


def test_what_cannot_be_judged_is_a_skip(judge, tmp_path):
    x = torch.ones(4, 3)
    (tmp_path / "secret").write_bytes(bytes(48))
    verdicts = [
        judge.check("aten::from_file", (str(tmp_path / "secret"),), {"size": 12}, torch.zeros(12)),
        judge.check("vendor::unheard_of", (), {"x": x}, x),
        judge.check("no name at all", (x,), {}, x),
        judge.check(aten.mm.default, (x, x), {}, x),
        judge.check(aten.mm.default, (x, "text"), {}, x),
        judge.check(aten.neg.default, (x,), {"colour": 1}, -x),
        judge.check(aten.neg.default, (x,), {}, None),
        judge.check(aten.neg.default, (x.to_sparse(),), {}, -x.to_sparse()),
    ]
    assert [verdict.status for verdict in verdicts] == ["skip"] * len(verdicts)
    assert all(verdict.reason for verdict in verdicts)


def test_misuse_raises(judge):
    x = torch.ones(2)
    with pytest.raises(TypeError, match="overload"):
        judge.check(torch.neg, (x,), {}, -x)
    with pytest.raises(ValueError, match="no argument"):
        judge.check(aten.neg_.default, (x,), {}, -x, {"other": x})
    with pytest.raises(opjudge.Error, match="strictest"):
        opjudge.Judge(standard="strictest")


def test_verdicts_outlive_the_judge_and_its_processes_do_not(server):
    before = children(os.getpid())
    with opjudge.Judge(server.address, server.tls) as judge:
        with judge.capture():
            torch.ones(2).exp()
        torch.ones(2).log()
    assert [verdict.op for verdict in judge.verdicts()] == ["aten::ones", "aten::exp"]
    assert children(os.getpid()) == before
    with pytest.raises(opjudge.Error, match="closed"), judge.capture():
        pass


def test_a_dead_agent_is_an_error_and_not_a_hang():
    before = set(children(os.getpid()))
    judge = opjudge.Judge()
    (agent,) = set(children(os.getpid())) - before
    with judge.capture(fix="zeros"):
        torch.ones(2)
        os.kill(agent, signal.SIGKILL)
        os.waitid(os.P_PID, agent, os.WEXITED | os.WNOWAIT)
        torch.ones(2)
        torch.zeros(2)
    with pytest.raises(opjudge.Error, match="agent"):
        judge.close()
    assert judge.unchecked() == [opjudge.Unchecked("replacement_lost", "aten::zeros", 1)]
