"""opjudge.testing, as a kernel's author uses it."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from opjudge.testing import assert_close


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("scale", [1, 2**-8])
def test_assert_close_needs_no_tolerance(dtype, scale):
    torch.manual_seed(0)
    a, b = (scale * torch.randn(64, 512)).to(dtype), torch.randn(512, 64).to(dtype)
    right = (a.float().flip(1) @ b.float().flip(0)).to(dtype)
    assert_close(right, torch.mm, (a, b))
    assert_close(right, a.double() @ b.double(), op="aten::mm")
    with pytest.raises(AssertionError, match=r"^element \[\d+, \d+\] is .* but should be"):
        assert_close(a[:, 1:] @ b[1:], torch.mm, (a, b))


def test_assert_close_follows_the_structure_and_spares_the_arguments():
    x = torch.arange(4.0)
    assert_close({"b": [x + 1], "a": x}, lambda x: {"a": x.clone(), "b": (x.add_(1),)}, [x])
    assert x.tolist() == [0, 1, 2, 3]
    with pytest.raises(AssertionError, match=r"^in output\[1\], element"):
        assert_close((x, x), (x, -x))
    for actual, expected in [((x,), (x, x)), ({"a": x}, {"b": x}), (None, None), (x, x[:2])]:
        with pytest.raises(AssertionError):
            assert_close(actual, expected)


def test_the_fixture_fails_a_test_whose_kernel_is_wrong():
    Path("test_kernel.py").write_text("""
import torch
from opjudge.testing import judged

library = torch.library.Library("aten", "IMPL")
library.impl("tanh", torch.sigmoid, "CPU")

def test_wrong(judged): torch.ones(3).tanh()
def test_right(judged): torch.ones(3).sin()
def test_idle(judged): pass
""")
    command = [sys.executable, "-m", "pytest", "-q", "test_kernel.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    errors = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("ERROR")]
    assert errors == ["test_kernel.py::test_wrong", "test_kernel.py::test_idle"], done.stdout
    assert "element [0] is 0.731" in done.stdout
