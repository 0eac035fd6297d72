"""The C++ interface, built as the manual says."""

import os
import platform
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_example_builds_from_the_package_and_finds_its_fault():
    commands = re.search(r"(?s)## C\+\+.*?```sh\n(.*?)```", (ROOT / "docs/usage.md").read_text())[1]
    Path("train.cc").write_bytes((ROOT / "examples/cpp/train.cc").read_bytes())
    compiler = {"CXX": f"{platform.machine()}-conda-linux-gnu-g++"}
    subprocess.run(["bash", "-ec", commands], env=os.environ | compiler, check=True)
    done = subprocess.run(["./train"], capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    assert re.findall(r"step (\d), (\S+):", done.stdout) == [(step, "aten::tanh") for step in "012"]
    assert "3 calls failed; one claim of aten::mm: pass" in done.stdout
