"""The `opjudge` on PATH. It lies outside the package, whose import would load PyTorch."""

import _signal  # type: ignore[import-not-found]  # `signal` would double the time to start
import os
import sys


def main() -> None:
    # Python ignores these, and every program after it would inherit that.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.environ["OPJUDGE_PYTHON"] = sys.executable
    program = os.path.join(os.path.dirname(__file__), "opjudge", "bin", "opjudge")
    os.execv(program, [program, *sys.argv[1:]])
