"""Runs one API under capture, and says which of its calls gave which output."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from opjudge import _native, _stack
from opjudge.msprobe._offline.arguments import CONSTANTS, ArgumentMaker, is_tensor_record
from opjudge.msprobe._offline.skip import Skip

# As msprobe/offline/driver.cc reads it.
Report = dict[str, Any]
Tensors = tuple[torch.Tensor, ...]

# Later releases record `torch.linalg.norm` as `Torch.norm`.
_NAMESPACES = {
    "Functional": (torch.nn.functional,),
    "Torch": (torch, torch.linalg, torch.fft, torch.special),
    "Torch.linalg": (torch.linalg,),
    "Torch.fft": (torch.fft,),
    "Torch.special": (torch.special,),
    "Tensor": (torch.Tensor,),
    "Aten": (torch.ops.aten,),
    "NPU": (torch.ops.npu,),
}


def _look_up(space: str, api: str) -> Callable[..., Any]:
    """The command has found `api` in its table of known APIs."""
    found = [getattr(namespace, api, None) for namespace in _NAMESPACES[space]]
    functions = [function for function in found if callable(function)]
    if not functions:
        raise Skip(f"this PyTorch has no {space}.{api}")

    def first_that_fits(*args: Any, **kwargs: Any) -> Any:
        for function in functions[:-1]:
            try:
                return function(*args, **kwargs)
            except (TypeError, RuntimeError) as error:
                if not isinstance(error, TypeError) and "now removed" not in str(error):
                    raise
        return functions[-1](*args, **kwargs)

    return first_that_fits


@contextlib.contextmanager
def _reading_entry() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError, OSError) as error:
        raise Skip(f"its entry in the dump is malformed ({error!r})", incomplete=True) from error


def _flatten(value: object) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _flatten(item)
    else:
        yield value


def _tensors(value: object) -> list[torch.Tensor]:
    return [item for item in _flatten(value) if isinstance(item, torch.Tensor)]


def _writable(value: Any) -> Any:
    """Autograd lets no API write to a leaf."""
    if isinstance(value, tuple):
        return type(value)(map(_writable, value))
    return value.clone() if isinstance(value, torch.Tensor) and value.requires_grad else value


def _autocast_dtype(entry: Mapping[str, Any]) -> torch.dtype | None:
    """A dump does not record autocast, but it shows in a half result of float32 operands."""
    inputs, outputs = (
        {CONSTANTS.get(x["dtype"]) for x in _flatten(entry.get(key)) if is_tensor_record(x)}
        for key in ("input_args", "output")
    )
    halves = outputs & {torch.float16, torch.bfloat16}
    return halves.pop() if halves and torch.float32 in inputs else None


def _differentiate(ends: Tensors, incoming: Tensors, leaves: Tensors) -> Any:
    """`torch.autograd.grad`, which would spend a third of a small check on importing SymPy."""
    return torch.autograd.graph._engine_run_backward(
        ends,
        incoming,
        keep_graph=False,
        create_graph=False,
        inputs=leaves,
        allow_unreachable=True,
        accumulate_grad=False,
    )


def _skipped(error: Exception) -> Report:
    if isinstance(error, Skip):
        return {"skip": str(error), "incomplete": error.incomplete}
    first_line = str(error).strip().partition("\n")[0]
    return {
        "skip": f"the replay raised {type(error).__name__}: {first_line}",
        "raised": True,
        "incomplete": isinstance(error, MemoryError | torch.OutOfMemoryError)
        or "DefaultCPUAllocator" in first_line,
    }


class _Watched(torch.nn.Module):
    """Only calls made through it are captured. Its name is the `module` of their verdicts."""

    def forward(self, work: Callable[[], Any]) -> Any:
        torch._C._autograd._enable_record_function(True)
        try:
            return work()
        finally:
            torch._C._autograd._enable_record_function(False)


class Replayer:
    def __init__(self, maker: ArgumentMaker) -> None:
        self._maker = maker
        self._watched = _Watched()
        # Of the current direction: for each call, the storage and the size of each output.
        self._calls: list[list[tuple[int, int]]] = []

    def replay(
        self,
        name: str,
        space: str,
        api: str,
        forward: Mapping[str, Any],
        backward: Mapping[str, Any] | None,
    ) -> Report:
        _stack.module_paths[id(self._watched)] = name
        self._seed(name)
        report: Report = {}
        direction = "forward"
        try:
            with torch.set_grad_enabled(backward is not None):
                function = _look_up(space, api)
                with _reading_entry():
                    args, kwargs = self._maker.arguments(api, forward)
                    autocast = _autocast_dtype(forward)
                outputs = self._forward(function, args, kwargs, autocast)
            report[direction] = self._describe(outputs)
            direction = "backward"
            if backward is not None and "out" in kwargs:
                raise Skip("a call with `out=` has no backward")
            if backward is not None:
                named = [x for x in _tensors(list(kwargs.values())) if x.requires_grad]
                gradients = self._backward(outputs, backward, _tensors(args) + named)
                report[direction] = self._describe(gradients)
        except Exception as error:  # noqa: BLE001 - it costs this API alone
            report[direction] = _skipped(error) | {"calls": self._end_direction()}
        return report

    def _seed(self, name: str) -> None:
        """By name, so that neither the order of the APIs nor their splitting matters."""
        seed = zlib.crc32(name.encode())
        self._maker.generator.manual_seed(seed)
        # The API's own draws must not be those of its inputs.
        torch.default_generator.manual_seed(seed + 1)
        if seed_device := getattr(torch.get_device_module(self._maker.device), "manual_seed", None):
            seed_device(seed + 1)

    def _forward(
        self,
        function: Callable[..., Any],
        args: list[Any],
        kwargs: dict[str, Any],
        autocast: torch.dtype | None,
    ) -> list[Any]:
        args = [*map(_writable, args[:1]), *args[1:]]
        with torch.set_grad_enabled(torch.is_grad_enabled() and "out" not in kwargs):
            if autocast is None:
                result = self._watched(lambda: function(*args, **kwargs))
            else:
                with torch.autocast(self._maker.device.type, autocast):
                    result = self._watched(lambda: function(*args, **kwargs))
        # Such as `__setitem__` return nothing, and write to their first argument.
        return list(_flatten(args[:1] if result is None else result))

    def _backward(
        self, outputs: Sequence[Any], entry: Mapping[str, Any], inputs: Sequence[torch.Tensor]
    ) -> list[torch.Tensor | None]:
        with _reading_entry():
            pairs = [
                (output, self._maker.gradient(record, output))
                for output, record in zip(outputs, _flatten(entry["input"]), strict=False)
                if is_tensor_record(record) and getattr(output, "requires_grad", False)
            ]
        if not pairs:
            return []
        ends, incoming = zip(*pairs, strict=True)
        leaves = tuple(x for x in inputs if x.requires_grad)
        gradients = iter(self._watched(lambda: _differentiate(ends, incoming, leaves)))
        return [next(gradients) if x.requires_grad else None for x in inputs]

    def _describe(self, outputs: Sequence[Any]) -> Report:
        self._calls += _native.take_outputs()
        makers = {
            storage: (call, place)
            for call, written in enumerate(self._calls)
            for place, (storage, _) in enumerate(written)
        }
        last_call = len(self._calls) - 1
        rows = [self._row(output, makers, last_call) for output in outputs]
        return {"outputs": rows, "calls": self._end_direction()}

    def _row(
        self, output: object, makers: Mapping[int, tuple[int, int]], last_call: int
    ) -> Report | None:
        if not isinstance(output, torch.Tensor):
            is_computed = isinstance(output, int | float) and last_call >= 0
            number = {"call": last_call, "elements": 1, "twins": 0, "shape": ()}
            return number if is_computed else None
        if output.layout != torch.strided:
            return None
        maker = makers.get(output.untyped_storage()._cdata)
        if maker is None:
            # A view, or an input that is handed on, is judged through a copy.
            self._watched(output.detach().clone)
            copies = _native.take_outputs()
            self._calls += copies
            if not copies:
                return None
            maker = len(self._calls) - 1, 0
        call, place = maker
        sizes = [elements for _, elements in self._calls[call]]
        twins = sizes[:place].count(sizes[place])
        return {"call": call, "elements": sizes[place], "twins": twins, "shape": output.shape}

    def _end_direction(self) -> int:
        count = len(self._calls) + len(_native.take_outputs())
        self._calls = []
        return count
