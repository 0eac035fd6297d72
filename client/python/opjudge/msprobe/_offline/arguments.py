"""Turns the values of a dump into arguments on the device."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from opjudge.msprobe._offline.skip import Skip
from opjudge.msprobe._offline.synthesis import synthesise
from opjudge.msprobe._offline.tensor_files import TensorFiles

# Under the names that they print as, such as "torch.float32".
CONSTANTS: dict[str, Any] = {
    str(value): value
    for value in vars(torch).values()
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout)
}
_TENSOR_TYPES = ("torch.Tensor", "torch.nn.parameter.Parameter")
_PLAIN_TYPES: dict[str, Callable[[Any], object]] = {
    "bool": bool,
    "int": int,
    "uint": int,
    "float": float,
    "str": str,
    "slice": lambda bounds: slice(*bounds),
    "ellipsis": lambda _: ...,
    "torch.Size": torch.Size,
}
_LOSSES_WITH_LABELS = ("cross_entropy", "nll_loss")
_COMPRESSED_MASK_SIDE = 2048


def is_tensor_record(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") in _TENSOR_TYPES


def _constant(name: str) -> Any:
    if name not in CONSTANTS:
        raise Skip(f"this PyTorch has no {name}")
    return CONSTANTS[name]


def _file_of(record: Mapping[str, Any]) -> str | None:
    return record.get("data_name") or record.get("datapath") or None


def _adjust_records(api: str, args: list[Any], keywords: Mapping[str, Any]) -> None:
    """Changes what would be no valid input if it were drawn as recorded."""
    records = {place: value for place, value in enumerate(args) if is_tensor_record(value)}
    if is_tensor_record(keywords.get("target")):
        records[1] = keywords["target"]
    if api in _LOSSES_WITH_LABELS and (labels := records.get(1)) and "int" in labels["dtype"]:
        labels["dtype"] = "torch.int64"
        # Of all the negative labels only `ignore_index` is allowed.
        if (labels.get("Min") or 0) < 0:
            labels["Min"], labels["Max"] = 0, max(labels["Max"], 0)
    if api == "histc" and (values := records.get(0)) and "int" in values["dtype"]:
        values["dtype"] = "torch.float32"


def _is_list_of_rows(entry: Mapping[str, Any]) -> bool:
    """A dump does not tell `x[[0, 1]]` from `x[0, 1]`, but only the former keeps the rank."""
    tensor, index = entry["input_args"][:2]
    return (
        isinstance(index, list)
        and all(isinstance(item, dict) and item.get("type") == "int" for item in index)
        and [len(output["shape"]) for output in entry.get("output", [])] == [len(tensor["shape"])]
    )


class ArgumentMaker:
    def __init__(self, files: TensorFiles, device: torch.device) -> None:
        self._files = files
        self.device = device
        self.generator = torch.Generator()

    def arguments(self, api: str, entry: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        records, keywords = entry["input_args"], entry.get("input_kwargs") or {}
        _adjust_records(api, records, keywords)
        args = [self._value(record) for record in records]
        kwargs = {key: self._value(record) for key, record in keywords.items()}
        if "device" in kwargs:
            kwargs["device"] = self.device
        if kwargs.get("memory_format", True) is None:
            del kwargs["memory_format"]
        if api == "__getitem__" and _is_list_of_rows(entry):
            args[1] = list(args[1])
        if api == "__setitem__" and isinstance(args[1], tuple) and len(args[1]) > args[0].dim():
            args[1] = list(args[1]) if all(isinstance(i, int) for i in args[1]) else args[1]
        if api == "npu_fusion_attention" and kwargs.get("sparse_mode") in (2, 3, 4):
            mask = keywords.get("atten_mask", {})
            if is_tensor_record(mask) and not _file_of(mask):
                square = torch.ones(_COMPRESSED_MASK_SIDE, _COMPRESSED_MASK_SIDE, dtype=torch.bool)
                kwargs["atten_mask"] = square.triu(1).to(self.device)
        return args, kwargs

    def gradient(self, record: Mapping[str, Any], output: torch.Tensor) -> torch.Tensor:
        """It takes the output's shape, which may depend on values that were made up."""
        return self._tensor(record, output.shape, output.dtype).to(output.device)

    def _tensor(
        self, record: Mapping[str, Any], shape: Sequence[int], dtype: torch.dtype
    ) -> torch.Tensor:
        if name := _file_of(record):
            return self._files.load(name).to(dtype)
        return synthesise(record, shape, dtype, self.generator)

    def _value(self, record: Any) -> Any:
        if record is None:
            return None
        if isinstance(record, list):
            return tuple(map(self._value, record))
        kind = record.get("type")
        if kind in _TENSOR_TYPES:
            tensor = self._tensor(record, record["shape"], _constant(record["dtype"]))
            is_inexact = tensor.is_floating_point() or tensor.is_complex()
            wants_gradient = bool(record.get("requires_grad")) and is_inexact
            return tensor.to(self.device).requires_grad_(wants_gradient)
        if not isinstance(kind, str):
            raise Skip("the dump has lost the value of an argument, such as a positional dtype")
        if kind in ("torch.dtype", "torch.layout"):
            return _constant(record["value"])
        if kind == "torch.memory_format":
            return _constant("torch." + record["format"].removeprefix("torch."))
        if kind == "torch.device":
            return self.device
        # NumPy's scalars, such as "numpy.float32" or "int64", count as Python's.
        if convert := _PLAIN_TYPES.get(kind.removeprefix("numpy.").rstrip("_0123456789")):
            return convert(record["value"])
        raise Skip(f"an argument of the type {kind} cannot be rebuilt")
