"""Runs the commands of docs/debugging.md, and looks for the lines that it shows."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
MARK = "=== next command"


def test_the_walk_goes_as_written():
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    blocks = re.findall(r"(?s)```console\n(.*?)```", (ROOT / "docs/debugging.md").read_text())
    steps = [step.splitlines() for step in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]
    script = "".join(f"{command} 2>&1; echo '{MARK}'\n" for command, *_ in steps)
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)

    outputs = done.stdout.split(MARK)[:-1]
    assert len(steps) > 8
    for (command, *lines), output in zip(steps, outputs, strict=True):
        assert "opjudge: " not in output, command
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"(?m)^{pattern}$", output), (command, output)
    healthy, broken, _, fixed, _ = map(float, re.findall(r"step 100: loss (\S+)", done.stdout))
    assert broken > 3 * healthy
    assert abs(fixed - healthy) < 0.1 * healthy
