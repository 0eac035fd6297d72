"""Makes CPU kernels wrong, from outside the product."""

import contextlib
import warnings

import torch


@contextlib.contextmanager
def overridden(op, kernel, backend="CPU"):
    with torch.library._scoped_library("aten", "IMPL") as library:
        with warnings.catch_warnings(action="ignore"):
            library.impl(op, kernel, backend)
        yield


def faulty_tanh():
    return overridden("tanh", lambda x: torch.tanh(x, out=torch.empty_like(x)) * 1.01)


def faulty_tanh_backward():
    return overridden("tanh_backward", lambda grad, y: grad * (1 - y * y) * 1.01)
