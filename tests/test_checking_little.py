"""A filter that saves work changes nothing about the calls that it keeps."""

import contextlib
import os
import random
import threading

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import opjudge
from harness import python, run


class Training:
    """Each method is one way to take a step."""

    def __init__(self):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Dropout())
        self.optimizers = [torch.optim.SGD([p], lr=0.1) for p in self.model.parameters()]
        self.whole = torch.optim.SGD(self.model.parameters(), lr=0.1)

    def backward(self):
        self.model(torch.ones(2, 4)).sum().backward()

    def plain(self):
        self.backward()
        self.whole.step()

    def accumulated(self):
        self.backward()
        self.plain()

    def evaluated_first(self):
        with torch.no_grad():
            self.model(torch.ones(2, 4))
        self.plain()

    def shared(self):
        self.backward()
        for optimizer in self.optimizers:
            optimizer.step()

    def closure(self):
        self.optimizers[1].step(self.backward)

    def without_backward(self):
        torch.ones(1)
        self.whole.step()

    def inside_backward(self):
        with contextlib.ExitStack() as hooks:
            for parameter, own in zip(self.model.parameters(), self.optimizers, strict=True):
                hook = parameter.register_post_accumulate_grad_hook(lambda _, own=own: own.step())
                hooks.enter_context(hook)
            self.backward()

    def checkpointed(self):
        x = torch.ones(2, 4, requires_grad=True)
        checkpoint(self.model, x, use_reentrant=True).sum().backward()
        self.whole.step()

    def on_a_thread(self):
        thread = threading.Thread(target=self.backward)
        thread.start()
        thread.join()
        self.whole.step()


WAYS = [way for name, way in vars(Training).items() if callable(way) and name[0] != "_"]
SCHEDULE = random.Random(0).sample(WAYS * 3, 3 * len(WAYS))


def train(**filters):
    training = Training()
    with opjudge.Judge() as judge, judge.capture(**filters):
        for way in SCHEDULE:
            way(training)
    calls = [(v.step, v.phase, v.op, v.module, v.source) for v in judge.verdicts()]
    return calls, judge.unchecked(), [p.tolist() for p in training.model.parameters()]


@pytest.fixture(scope="module")
def everything():
    return train()


@pytest.mark.parametrize("seed", range(3))
def test_chosen_steps_are_as_in_a_full_check(everything, seed):
    all_calls, _, all_weights = everything
    steps = sorted({call[0] for call in all_calls})
    chosen = random.Random(seed).sample(steps, len(steps) // 3)
    calls, unchecked, weights = train(steps=chosen)
    # The forward calls of another optimizer's closure fall into the step before.
    with_forward = {call[0] for call in all_calls if call[1] == "forward"}
    unseen = {step for step in chosen if step not in with_forward and step - 1 not in chosen}
    assert calls == [
        (*call[:3], "", "") if call[0] in unseen and call[1] == "backward" else call
        for call in all_calls
        if call[0] in chosen
    ]
    assert [(u.kind, u.count) for u in unchecked] == [("region", len(steps) - len(chosen))]
    assert weights == all_weights


@pytest.mark.parametrize(
    ("filters", "keeps"),
    [
        ({"phase": "forward"}, lambda call: call[1] == "forward"),
        ({"phase": "backward"}, lambda call: call[1] == "backward"),
        ({"phase": "optimizer"}, lambda call: call[1] == "optimizer"),
        ({"ops": "mm,ones,add_"}, lambda call: call[2][6:] in ("mm", "ones", "add_.Tensor")),
    ],
)
def test_calls_keep_their_sites_among_calls_left_out(everything, filters, keeps):
    calls, unchecked, _ = train(**filters)
    assert calls == list(filter(keeps, everything[0]))
    assert len(calls) + sum(item.count for item in unchecked) == len(everything[0])


def test_a_sampled_backward_call_names_a_forward_call_that_was_left_out(judge):
    model, x = nn.Sequential(nn.Tanh()), torch.ones(7, 3, requires_grad=True)
    with judge.capture(sample=1):
        x.tanh()
        model(x).sum().backward()
    tanh = [(v.op, v.module) for v in judge.verdicts() if "tanh" in v.op]
    assert tanh[-2:] == [("aten::tanh", ""), ("aten::tanh_backward", "0")]


def test_a_backward_call_borrows_no_site_for_a_forward_call_that_was_not_seen():
    x = torch.ones(2, requires_grad=True)
    with opjudge.Judge() as judge, judge.capture(steps="0,2"):
        seen = x.sigmoid()
        judge.mark_step()
        torch.ones(1)
        loss = seen.tanh().sum()
        judge.mark_step()
        loss.backward()
    sources = {v.op: v.source for v in judge.verdicts()}
    assert sources["aten::tanh_backward"] == ""
    assert sources["aten::sigmoid_backward"] == sources["aten::sigmoid"] != ""


def test_a_mark_inside_backward_starts_a_chosen_step():
    x = torch.ones(2, requires_grad=True)
    with opjudge.Judge() as judge, judge.capture(steps=1):
        middle = x.sigmoid()
        middle.register_hook(lambda _: judge.mark_step())
        middle.tanh().sum().backward()
    assert [(v.op, v.step) for v in judge.verdicts()] == [("aten::sigmoid_backward", 1)]


def test_a_capture_works_inside_a_step_that_another_leaves_out():
    x = torch.ones(1)
    with opjudge.Judge() as outer, opjudge.Judge() as inner, outer.capture(steps=1):
        x.exp()
        with inner.capture():
            x.sin()
        x.cos()
        outer.mark_step()
        x.tan()
    assert [v.op for v in inner.verdicts()] == ["aten::sin"]
    assert [v.op for v in outer.verdicts()] == ["aten::tan"]
    assert outer.unchecked() == [opjudge.Unchecked("region", "--steps 1 (whole steps)", 1)]


def test_a_rank_may_become_known_after_the_first_call(monkeypatch):
    monkeypatch.setenv("RANK", "0")
    x = torch.ones(1)
    with opjudge.Judge() as judge, judge.capture(ranks=3):
        x.exp()
        os.environ["RANK"] = "3"
        x.sin()
    assert [(v.op, v.rank) for v in judge.verdicts()] == [("aten::sin", 3)]


def test_a_crash_in_a_step_that_is_left_out_blames_no_call():
    code = (
        "import torch, opjudge, os; torch.ones(1); opjudge.mark_step(); torch.ones(1); os._exit(3)"
    )
    result = run(python(code), "--steps", "0")
    assert "Rank 0 ended abruptly in step 1, which was left out" in result.stderr
    assert "1 passed, 0 failed, 0 skipped; 1 step left out" in result.stderr


def test_slices_arrive_with_their_values():
    chance = random.Random(0)
    with opjudge.Judge() as judge, judge.capture(ops="neg"):
        for _ in range(100):
            shape = [chance.randint(2, 5) for _ in range(chance.randint(1, 4))]
            whole = torch.randn(shape).to(chance.choice([torch.float16, torch.float64]))
            cuts = [slice(chance.randint(0, 1), None, chance.choice([1, 1, 2])) for _ in shape]
            whole[tuple(cuts)].neg()
    assert [v.status for v in judge.verdicts()] == ["pass"] * 100
