"""Makes a reproducer of each faulty call in a folder of labelled calls, and runs it twice.

It must exit with 1 on the recorded wrong outputs, and with 0 on this machine's own kernel.
FOLDER holds `faulty/`, as for rates.py.
"""

import argparse
import contextlib
import importlib.util
import io
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import torch
from rates import Case, load

import opjudge


def outcome(case: Case, scratch: Path) -> str:
    database = scratch / "run.db"
    with opjudge.Judge(db=database) as judge:
        verdict = judge.check(
            case.op, case.args, case.kwargs, case.result, case.mutated, case.allow_tf32
        )
    command = ["opjudge", "repro", verdict.id, "--db", database, "--out", scratch]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        return "no reproducer"
    spec = importlib.util.spec_from_file_location("repro", scratch / "repro.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    data, device = script.load_file(scratch / "tensors.safetensors"), torch.device("cpu")
    names = [argument.name for argument in case.op._schema.arguments]
    written = {names[key] if isinstance(key, int) else key: v for key, v in case.mutated.items()}
    results = tuple(case.result) if len(case.op._schema.returns) > 1 else (case.result,)
    with contextlib.redirect_stdout(io.StringIO()):
        if not script.is_right(data, device):
            return "fails on a healthy kernel"
        script.run = lambda *_: (results, written)
        return "misses its fault" if script.is_right(data, device) else "right both times"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    counts = Counter()
    for case in load(parser.parse_args().folder / "faulty"):
        with tempfile.TemporaryDirectory() as scratch:
            found = outcome(case, Path(scratch))
        counts[found] += 1
        if found != "right both times":
            print(f"{found}: {case.kind} {case.name}")
    print(", ".join(f"{found}: {count}" for found, count in counts.most_common()))


if __name__ == "__main__":
    main()
