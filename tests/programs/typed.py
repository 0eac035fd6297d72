"""What a user's type checker must see. `./dev lint` checks it; nothing runs it."""

from pathlib import Path

import torch
from typing_extensions import assert_type

import opjudge
from opjudge.msprobe import PrecisionDebugger
from opjudge.testing import assert_close

x = torch.ones(2)
try:
    with opjudge.Judge(db=Path("runs.db")) as judge, judge.capture(steps=range(3), ops="mm"):
        opjudge.mark_step()
except opjudge.CallFailed as failure:
    assert_type(failure.verdict, opjudge.Verdict)
except opjudge.Error as error:
    assert_type(error, opjudge.Error)
assert_type(judge.run_id, str)
assert_type(judge.verdicts()[0].outputs[0].metrics["rmse"], float | None)
assert_type(judge.unchecked()[0].count, int)
assert_type(judge.check("aten::neg", [x], result=-x).status, str)
assert_type(opjudge.compare(x, x.double()), opjudge.Verdict)
assert_close(x, torch.ones_like, [x])
PrecisionDebugger(config_path="config.json").start()

# mypy also objects to an `ignore` that has no error to hide.
opjudge.Judge(server=7443)  # type: ignore[arg-type]
judge.capture(step=1)  # type: ignore[call-arg]
