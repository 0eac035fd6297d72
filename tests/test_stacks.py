"""The ways in which training code drives autograd, optimizers and the dispatcher."""

import collections
import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import func, nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from harness import line_of, not_passed
from programs import faults, small_model, train
from programs.small_model import batch

TANH = ("blocks.1", line_of(small_model.__file__, "torch.tanh("))


def failures(verdicts):
    return {(v.op, v.phase, v.module, v.source) for v in verdicts if v.status == "fail"}


def plain(model, optimizer):
    model(batch()).backward()
    optimizer.step()  # the plain update


def checkpointed(model, optimizer, reentrant):
    def call(block, x):
        return checkpoint(lambda x: block(x).square(), x, use_reentrant=reentrant)

    model(batch().requires_grad_(), call).backward()
    optimizer.step()


def accumulated(model, optimizer):
    for seed in range(3):
        (model(batch(seed)) / 3).backward()
    optimizer.step()


def scaled(model, optimizer):
    scaler = torch.amp.GradScaler("cpu", init_scale=256.0)
    with torch.autocast("cpu", torch.float16):
        loss = model(batch())
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()


def apply_gradients(model, optimizer, gradients):
    for parameter, gradient in zip(model.parameters(), gradients, strict=True):
        parameter.grad = gradient.detach()
    optimizer.step()


def autograd_grad(model, optimizer):
    apply_gradients(model, optimizer, torch.autograd.grad(model(batch()), [*model.parameters()]))


def double_backward(model, optimizer):
    x = batch().requires_grad_()
    (gradient,) = torch.autograd.grad(model(x), x, create_graph=True)
    gradient.square().sum().backward()
    optimizer.step()


def per_sample_gradients(model, optimizer):
    weights = {name: weight.detach() for name, weight in model.named_parameters()}
    gradient = func.grad(lambda weights, x: func.functional_call(model, weights, x))
    gradients = func.vmap(gradient, in_dims=(None, 0))(weights, batch())
    apply_gradients(model, optimizer, [each.mean(0) for each in gradients.values()])


def backward_on_another_thread(model, optimizer):
    with ThreadPoolExecutor(1) as pool:
        loss = pool.submit(model, batch()).result()
    loss.backward()
    optimizer.step()


def closure(model, optimizer):
    optimizer.step(lambda: model(batch()).backward())


def inside(context):
    def step(model, optimizer):
        with context():
            plain(model, optimizer)

    return step


def fused(kind):
    return functools.partial(kind, lr=0.01, fused=True)


SGD = functools.partial(torch.optim.SGD, lr=0.1, momentum=0.9)
RECOMPUTING = {"reentrant_checkpoint", "checkpoint"}
STACKS = {
    "reentrant_checkpoint": (functools.partial(checkpointed, reentrant=True), SGD),
    "checkpoint": (functools.partial(checkpointed, reentrant=False), SGD),
    "accumulation": (accumulated, SGD),
    "grad_scaler": (scaled, SGD),
    "grad_scaler_fused": (scaled, fused(torch.optim.AdamW)),
    "fused_adam": (plain, fused(torch.optim.Adam)),
    "fused_adagrad": (plain, fused(torch.optim.Adagrad)),
    "fused_sgd": (plain, fused(SGD)),
    "autograd_grad": (autograd_grad, SGD),
    "double_backward": (double_backward, SGD),
    "per_sample_gradients": (per_sample_gradients, SGD),
    "threads": (backward_on_another_thread, SGD),
    "closure": (closure, SGD),
    "dispatch_mode": (inside(lambda: FlopCounterMode(display=False)), SGD),
    "profiler": (inside(torch.profiler.profile), SGD),
    "offloading": (inside(torch.autograd.graph.save_on_cpu), SGD),
}


def training(stack):
    step, make_optimizer = STACKS[stack]
    model = small_model.build()
    optimizer = make_optimizer(model.parameters())

    def two_steps():
        for _ in range(2):
            optimizer.zero_grad()
            step(model, optimizer)

    return model, two_steps


@pytest.mark.parametrize("stack", STACKS)
def test_healthy_training_passes_and_is_unchanged(stack, captured):
    expected, without_opjudge = training(stack)
    without_opjudge()
    model, two_steps = training(stack)
    verdicts = captured(two_steps)

    assert not_passed(verdicts) == []
    assert train.digest(model.parameters()) == train.digest(expected.parameters())
    steps = sorted({v.step for v in verdicts if v.phase == "optimizer"})
    assert steps == [steps[0], steps[0] + 1]
    assert sorted({v.step for v in verdicts if v.phase == "backward"}) == steps
    assert {v.phase for v in verdicts if v.op.startswith("aten::arange")} == {"forward"}


@pytest.mark.parametrize("stack", STACKS)
def test_faults_are_found_at_their_module_and_line(stack, captured):
    _, two_steps = training(stack)
    with faults.faulty_tanh(), faults.faulty_tanh_backward():
        verdicts = captured(two_steps)

    expected = {("aten::tanh", "forward", *TANH), ("aten::tanh_backward", "backward", *TANH)}
    if stack in RECOMPUTING:
        expected.add(("aten::tanh", "backward", *TANH))
    assert failures(verdicts) == expected


def test_a_fused_optimizer_that_does_nothing_fails(captured):
    _, two_steps = training("fused_adam")
    with faults.overridden("_fused_adam_", lambda *args, **kwargs: None):
        verdicts = captured(two_steps)
    update = line_of(__file__, "# the plain update")
    assert failures(verdicts) == {("aten::_fused_adam_", "optimizer", "", update)}


def test_a_step_that_the_scaler_skips_for_overflow_passes(captured):
    model = small_model.build()
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**40)

    def step():
        with torch.autocast("cpu", torch.float16):
            loss = model(batch())
        scaler.scale(loss).backward()
        scaler.step(SGD(model.parameters()))
        scaler.update()

    assert not_passed(captured(step)) == []
    assert scaler.get_scale() == 2.0**39


class TanhFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = torch.tanh(x)  # in the function
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        return torch.ops.aten.tanh_backward(grad, *ctx.saved_tensors)


def custom_tanh(name):
    @torch.library.custom_op(name, mutates_args=())
    def tanh(x: torch.Tensor) -> torch.Tensor:
        return torch.tanh(x)  # in the operator

    tanh.register_autograd(
        TanhFunction.backward,
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(output),
    )
    return tanh


class Applies(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)  # the application


def assert_judged_inside(function, captured, forward_line, skipped):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 16), Applies(function))

    def step():
        model.zero_grad()
        model(batch()).sum().backward()

    step()
    expected = train.digest(weight.grad for weight in model.parameters())
    assert [(op, status) for op, status, _ in not_passed(captured(step))] == [
        (op, "skip") for op in skipped
    ]
    assert train.digest(weight.grad for weight in model.parameters()) == expected

    with faults.faulty_tanh(), faults.faulty_tanh_backward():
        assert failures(captured(step)) == {
            ("aten::tanh", "forward", "1", forward_line),
            ("aten::tanh_backward", "backward", "1", line_of(__file__, "# the application")),
        }


def test_custom_function(captured):
    line = line_of(__file__, "# in the function")
    assert_judged_inside(TanhFunction.apply, captured, line, skipped=[])


# Test files are imported before any Judge exists.
EARLY_TANH = custom_tanh("stacks::early")


@pytest.mark.parametrize("name", ["stacks::early", "stacks::late"])
def test_a_custom_operator_is_a_skip_and_its_calls_are_judged(name, captured):
    operator = EARLY_TANH if name == "stacks::early" else custom_tanh(name)
    line = line_of(__file__, "# the application")
    assert_judged_inside(operator, captured, line, skipped=[name])


@pytest.mark.parametrize(
    "transform",
    [
        func.vmap,
        func.jacfwd,
        func.hessian,
        func.functionalize,
        lambda model: lambda x: func.jvp(model, (x,), (x,))[1],
        torch.inference_mode(),
    ],
    ids=["vmap", "jacfwd", "hessian", "functionalize", "jvp", "inference_mode"],
)
def test_transformed_models(transform, captured):
    transformed = transform(small_model.build())
    x = batch()[:2]
    results = [transformed(x)]

    assert not_passed(captured(lambda: results.append(transformed(x)))) == []
    assert torch.equal(*results)
    with faults.faulty_tanh():
        assert failures(captured(lambda: transformed(x))) == {("aten::tanh", "forward", *TANH)}


def test_concurrent_threads_lose_no_call(captured):
    models = [small_model.build() for _ in range(4)]

    def work(model):
        for _ in range(10):
            model(batch()).backward()

    def places(verdicts):
        assert not_passed(verdicts) == []
        return collections.Counter((v.op, v.phase, v.module, v.source) for v in verdicts)

    for model in models:
        work(model)
    with ThreadPoolExecutor(len(models)) as pool:
        together = captured(lambda: list(pool.map(work, models)))
    assert places(together) == places(captured(lambda: list(map(work, models))))


def test_a_profiler_and_a_dispatch_mode_see_none_of_opjudges_work(judge):
    model = small_model.build()

    def observe(context):
        with context, torch.profiler.profile() as profile, FlopCounterMode(display=False) as mode:
            model(batch()[::2]).backward()
        model.zero_grad()
        return collections.Counter(event.name for event in profile.events()), mode.get_total_flops()

    events, flops = observe(judge.capture())
    assert flops > 0
    assert (events, flops) == observe(contextlib.nullcontext())
