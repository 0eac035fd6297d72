"""Which calls capture takes, and what it knows of them."""

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from harness import line_of
from programs import faults, train


class Oracle(TorchDispatchMode):
    """Lists the calls by the design's definition, with none of capture's code."""

    def __init__(self):
        super().__init__()
        self.ops = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name = op.name()
        is_view = op.is_view or torch.Tag.inplace_view in op.tags or name == "aten::_unsafe_view"
        if op.namespace == "aten" and not is_view and "empty" not in name:
            self.ops.append(name)
        return op(*args, **(kwargs or {}))


@pytest.mark.parametrize("model", ["gpt2", "llama", "convnet"])
def test_captures_what_a_dispatch_mode_sees(model, captured):
    _, step = train.build(model)
    oracle = Oracle()
    with oracle:
        beneath_mode = [verdict.op for verdict in captured(step)]
    assert beneath_mode == oracle.ops

    # Without a mode, autograd sums gradients in place.
    _, step = train.build(model)
    alone = [verdict.op for verdict in captured(step)]
    assert [op.replace("add_.", "add.") for op in alone] == [
        op.replace("add_.", "add.") for op in oracle.ops
    ]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        x = self.linear(x)  # the product
        return torch.tanh(x)  # the activation


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return nn.MSELoss()(x, torch.ones_like(x))


def places(verdicts, op):
    return [(v.phase, v.module, v.source) for v in verdicts if v.op == op]


def test_calls_know_their_module_line_and_phase(captured):
    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def step():
        model(torch.ones(4, 8)).backward()
        optimizer.step()  # the update

    verdicts = captured(step)
    product, activation = line_of(__file__, "# the product"), line_of(__file__, "# the activation")
    assert places(verdicts, "aten::addmm") == [
        ("forward", "blocks.0.linear", product),
        ("forward", "blocks.1.linear", product),
    ]
    assert places(verdicts, "aten::tanh_backward") == [
        ("backward", "blocks.1", activation),
        ("backward", "blocks.0", activation),
    ]
    assert places(verdicts, "aten::mm")[-1] == ("backward", "blocks.0.linear", product)
    assert places(verdicts, "aten::mse_loss")[0][:2] == ("forward", "")
    update = line_of(__file__, "# the update")
    assert places(verdicts, "aten::add_.Tensor") == [("optimizer", "", update)] * 4


def test_a_part_that_is_called_alone_has_its_path_in_the_model(captured):
    model = Model()
    verdicts = captured(lambda: model.blocks[1](torch.ones(4, 8)))
    assert [verdict.module for verdict in verdicts] == ["", "blocks.1.linear", "blocks.1"]


def test_optimizers_of_one_backward_pass_share_a_step(captured):
    model = Model()
    optimizers = [torch.optim.SGD(block.parameters(), lr=0.1) for block in model.blocks]

    def two_steps():
        for _ in range(2):
            model(torch.ones(4, 8)).backward()
            for optimizer in optimizers:
                optimizer.step()

    verdicts = captured(two_steps)
    first = verdicts[0].step
    assert [v.step - first for v in verdicts if v.phase == "optimizer"] == [0] * 4 + [1] * 4


def test_autocast_calls_have_the_dtype_that_ran(captured):
    x = torch.randn(8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        verdicts = captured(lambda: x @ x)
    assert [(v.op, v.outputs[0].dtype, v.status) for v in verdicts] == [
        ("aten::_to_copy", "bfloat16", "pass"),
        ("aten::_to_copy", "bfloat16", "pass"),
        ("aten::mm", "bfloat16", "pass"),
    ]


def test_mutating_and_aliased_forms_pass(captured):
    base = torch.randn(6, 8)
    other = torch.randn(8, 6)

    def calls():
        base.add_(5)
        base.mul_(base)
        torch.sqrt(base, out=base)
        base[1:, ::2].sub_(other.t()[:5, 4:])
        base[:3].add_(base[3:], alpha=2)
        torch.add(other, 1, out=torch.empty(0))
        torch.mul(base[0].expand(5, 8), base.unfold(0, 2, 1).sum(-1))
        torch._foreach_addcmul_([base[0], base[1]], [base[2], base[3]], [base[4], base[4]])

    verdicts = captured(calls)
    assert [verdict.status for verdict in verdicts] == ["pass"] * 9


def test_an_in_place_call_that_does_nothing_fails(captured):
    x = torch.randn(64)
    with faults.overridden("sigmoid_", lambda self: self):
        (verdict,) = captured(x.sigmoid_)
    assert verdict.status == "fail"


def test_a_faulty_backward_kernel_points_at_the_forward_line(captured):
    model = Model()
    with faults.faulty_tanh_backward():
        verdicts = captured(lambda: model(torch.ones(4, 8)).backward())
    assert {(v.op, v.source) for v in verdicts if v.status == "fail"} == {
        ("aten::tanh_backward", line_of(__file__, "# the activation"))
    }


def test_a_call_that_throws_reaches_the_program_and_gets_no_verdict(captured):
    x = torch.ones(2, 3)

    def calls():
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            torch.mm(x, x)
        x.neg()

    assert [verdict.op for verdict in captured(calls)] == ["aten::neg"]


def optimizer_steps(verdicts):
    return [v.step - verdicts[0].step for v in verdicts if v.phase == "optimizer"]


def test_one_optimizer_ends_a_step_each_time(captured):
    weight = torch.ones(3, requires_grad=True)
    optimizer = torch.optim.SGD([weight])
    weight.sum().backward()
    assert optimizer_steps(captured(lambda: [optimizer.step() for _ in range(3)])) == [0, 1, 2]

    def on_one_pass():
        weight.sum().backward()
        for _ in range(3):
            optimizer.step()

    assert optimizer_steps(captured(on_one_pass)) == [0, 1, 2]


def test_optimizers_inside_the_backward_pass_share_its_step(captured):
    model = Model()
    for parameter in model.parameters():
        optimizer = torch.optim.SGD([parameter])
        parameter.register_post_accumulate_grad_hook(lambda _, own=optimizer: own.step())

    verdicts = captured(lambda: [model(torch.ones(4, 8)).backward() for _ in range(2)])
    assert optimizer_steps(verdicts) == [0] * 4 + [1] * 4
    backward = [v.step - verdicts[0].step for v in verdicts if v.op == "aten::tanh_backward"]
    assert backward == [0, 0, 1, 1]


def test_a_layer_of_a_type_that_also_runs_alone_keeps_its_path(captured):
    model, alone, x = Model(), nn.Linear(8, 8), torch.ones(4, 8)
    verdicts = captured(lambda: (alone(x), model.blocks[0].linear(x)))
    assert [verdict.module for verdict in verdicts] == ["", "blocks.0.linear"]


def test_modules_made_on_the_spot_cost_no_walk_through_the_model_each(captured):
    walks = []

    class Layer(nn.Module):
        def forward(self, x):
            return self.own(x) if hasattr(self, "own") else nn.Softsign()(x)

    class Witness(nn.Identity):
        def named_modules(self, *args, **kwargs):
            walks.append(self)
            return super().named_modules(*args, **kwargs)

    model, x = nn.Sequential(*(Layer() for _ in range(20)), Witness()), torch.ones(2)

    def paths():
        return [v.module for v in captured(lambda: model(x)) if v.op == "aten::abs"]

    assert paths() == [str(index) for index in range(20)]
    assert len(walks) <= 2
    model[3].own = nn.Softsign()
    assert paths()[2:5] == ["2", "3.own", "4"]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_scripted_model_has_the_line_that_calls_it(captured):
    model, x = torch.jit.script(nn.Sequential(nn.Tanh())), torch.ones(2)
    (verdict,) = captured(lambda: model(x))  # the scripted call
    assert verdict.source == line_of(__file__, "# the scripted call")
