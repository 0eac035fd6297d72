"""`--fix`: the reference takes the place of the device's results."""

import random

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import harness
import opjudge
from programs.faults import faulty_tanh, overridden


def train():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
    x = torch.randn(64, 4)
    for _ in range(150):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x[:, :1] * x[:, 1:2])
        loss.backward()
        optimizer.step()
    return loss.item()


def tallies(judge, kind):
    return {item.what: item.count for item in judge.unchecked() if item.kind == kind}


@pytest.mark.parametrize(
    ("op", "kernel"),
    [
        ("tanh", lambda x: torch.tanh(x * 0.01, out=torch.empty_like(x))),
        ("tanh_backward", lambda grad, y: grad * (y * y - 1)),
    ],
)
def test_the_loss_recovers_once_the_culprit_is_replaced(op, kernel):
    healthy = train()
    with overridden(op, kernel), opjudge.Judge() as judge:
        with judge.capture(fix="mm,addmm", sample=1):
            assert not train() < 4 * healthy
        with judge.capture(fix="tanh*", ops="mm", sample=1):
            assert train() == pytest.approx(healthy, rel=1e-2)
    assert tallies(judge, "replaced")[f"aten::{op}"] == 150
    assert {v.op for v in judge.verdicts() if v.status == "fail"} == {f"aten::{op}"}


@pytest.mark.parametrize("remote", [False, True])
def test_every_layout_gets_the_rounded_reference_and_nothing_else_changes(server, remote):
    chance = random.Random(0)
    options = {"server": server.address, "tls": server.tls} if remote else {}
    with overridden("tanh_", lambda x: x.zero_()), opjudge.Judge(**options) as judge:
        for dtype in [torch.float16, torch.bfloat16, torch.float32] * 3:
            base = torch.randn(chance.choice([3, 700]), 33, 40).to(dtype)
            where = (slice(1, None), slice(None, None, chance.randrange(1, 4)))
            expected = base.clone()
            expected[where] = (
                base[where].to(torch.double if dtype.itemsize > 2 else torch.float).tanh()
            )
            with judge.capture(fix="tanh_"):
                base[where].permute(chance.sample(range(3), 3)).tanh_()
            torch.testing.assert_close(base, expected, rtol=torch.finfo(dtype).eps, atol=0)


def test_outputs_that_were_equal_get_their_own_references(server):
    x = torch.arange(6.0)
    with (
        overridden("_foreach_neg", lambda xs: [torch.zeros(6) for _ in xs]),
        opjudge.Judge(server.address, server.tls) as judge,
        judge.capture(fix="_foreach_neg"),
    ):
        first, second = torch._foreach_neg([x, x + 1])
    assert (first.tolist(), second.tolist()) == ((-x).tolist(), (-x - 1).tolist())


@pytest.mark.parametrize("saves", ["by checkpoint", "as copies"])
def test_the_gradient_sees_the_replaced_result_however_it_is_saved(judge, saves):
    x = torch.ones(2, requires_grad=True)
    expected = 1 - x.detach().tanh() ** 2
    with faulty_tanh(), judge.capture(fix="tanh"):
        if saves == "by checkpoint":
            y = checkpoint(lambda x: (x * x / x).tanh(), x, use_reentrant=False)
        else:
            with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
                y = x.tanh()
        y.sum().backward()
    torch.testing.assert_close(x.grad, expected)


def test_a_checkpoint_in_a_step_that_is_left_out_saves_as_ever():
    x = torch.ones(2, requires_grad=True)

    def gradient():
        y = checkpoint(lambda x: x.tanh().exp().sin(), x, use_reentrant=False)
        return torch.autograd.grad(y.sum(), x)[0]

    with opjudge.Judge() as judge, judge.capture(fix="tanh", steps=1):
        left_out = gradient()
        judge.mark_step()
        gradient()
    assert torch.equal(left_out, gradient())


@pytest.mark.parametrize("kernel", [lambda x: x, lambda x: torch.zeros(()).expand(x.shape)])
def test_a_result_in_the_wrong_place_is_left_alone(kernel):
    x = torch.arange(4.0)
    with overridden("tanh", kernel), opjudge.Judge() as judge, judge.capture(fix="tanh"):
        x.tanh()
    assert (x.tolist(), tallies(judge, "not_replaceable")) == ([0, 1, 2, 3], {"aten::tanh": 1})


def test_a_result_that_cannot_be_read_is_counted_as_not_replaced():
    x = torch.ones(2)
    with opjudge.Judge() as judge, judge.capture(fix="_to_sparse"):
        x.to_sparse()
    assert tallies(judge, "not_replaceable") == {"aten::_to_sparse": 1}


def test_modules_narrow_it():
    model = nn.Sequential(nn.Tanh(), nn.Tanh())
    x = torch.ones(3)
    expected = x.tanh().tanh() * 1.01
    with faulty_tanh(), opjudge.Judge() as judge, judge.capture(fix="tanh", modules="0"):
        result = model(x)
    torch.testing.assert_close(result, expected)


def test_the_summary_says_what_was_changed_and_what_could_not_be():
    job = harness.python("import torch; print(torch.randn(9).tanh().sum().item())")
    result = harness.run(job, "--fix", "tanh,randn")
    assert result.status == 0
    assert "This run was changed. --fix replaced the results of: aten::tanh (1)" in result.stderr
    assert "Not replaced, for lack of a reference: aten::randn (1)" in result.stderr
    assert "This run was changed" in harness.opjudge("report").stdout
    for flags, words in [
        (["--fix", "randn"], "--fix replaced nothing"),
        (["--fix", "tanj"], "no call matched --fix tanj"),
        (["--fix", "tanh", "--overflow-only"], "drop one"),
    ]:
        refused = harness.run(job, *flags)
        assert (refused.status, words in refused.stderr) == (2, True), refused.stderr
    assert "no effect with --record" in (
        harness.opjudge("run", "--fix=tanh", "--record=calls", "--", *job).stderr
    )


def test_the_training_goes_on_unchanged_while_the_server_is_away(tls):
    x = torch.ones(3)
    with harness.serve(tls, "results.db", "--workers=1") as server:
        judge = opjudge.Judge(server.address, tls, spill=".", max_stall=1)
        with faulty_tanh(), judge.capture(fix="tanh"):
            fixed = x.tanh()
            server.process.kill()
            server.process.wait()
            unfixed = x.tanh()
    with harness.serve(tls, "results.db", "--workers=1", listen=server.address):
        judge.close()
    torch.testing.assert_close(unfixed, fixed * 1.01)
    assert tallies(judge, "replacement_lost") == tallies(judge, "replaced") == {"aten::tanh": 1}
    assert [v.status for v in judge.verdicts()] == ["fail", "fail"]
