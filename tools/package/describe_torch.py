"""Prints the folder of this Python's PyTorch, if opjudge can be built for it."""

import importlib.util
import os
import sys


def refuse(problem: str) -> None:
    sys.exit(f"dev: {sys.executable} {problem}")


if sys.version_info < (3, 10):  # noqa: UP036 - it is the user's Python
    refuse("is too old; use Python 3.10 or later")
if importlib.util.find_spec("torch") is None:
    refuse("has no PyTorch; install it first, and give pip --no-build-isolation")

# torch_npu would start its driver, which a build machine may lack.
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
import torch  # noqa: E402

if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 7):
    refuse(f"has PyTorch {torch.__version__}; use 2.7 or later")
if not torch.compiled_with_cxx11_abi():
    refuse("has a PyTorch with the ABI from before C++11; use one with the C++11 ABI")
print(os.path.dirname(os.path.abspath(torch.__file__)))
