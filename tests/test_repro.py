"""Reproducers: each kind of fault exits with 1 while it is there, and with 0 once it is fixed."""

import contextlib
import json
import random
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

import harness
import opjudge
from programs.faults import faulty_tanh, overridden

aten = torch.ops.aten
IMPORTS = f"import sys; sys.path.append({str(harness.PROGRAMS)!r}); import faults, torch\n"


def failures(work, **options):
    with opjudge.Judge(db="opjudge.db", **options) as judge, judge.capture():
        work()
    return [verdict for verdict in judge.verdicts() if verdict.status == "fail"]


def write(call, *flags):
    done = harness.opjudge("repro", call, "--out", call, *flags)
    assert done.returncode == 0, done.stderr
    return Path(call) / "repro.py"


def status_of(script, *words):
    """Runs it in this process, whose kernels a test can replace."""
    with (
        mock.patch.object(sys, "argv", [str(script), *words]),
        mock.patch.object(sys, "path", [*sys.path]),
        pytest.raises(SystemExit) as ended,
    ):
        runpy.run_path(str(script), run_name="__main__")
    return ended.value.code


def right_tanh(x):
    return torch.tanh(x, out=torch.empty_like(x))


def truncated(values):
    return (values.float().view(torch.int32) & -65536).view(torch.float32).bfloat16()


def one_nan(x):
    result = right_tanh(x)
    result.view(-1)[7] = torch.nan
    return result


def scribbling_tanh(x):
    result = right_tanh(x)
    x.data.view(-1)[3] = 0
    return result


def narrow_mm(a, b):
    total = a.new_zeros(a.shape[0], b.shape[1])
    for k in range(a.shape[1]):
        total = total + a[:, k : k + 1] * b[k]
    return total


def stuck_normal(x, mean=0, std=1, generator=None):
    return x.copy_(torch.erfinv(torch.linspace(-0.999, 0.999, x.numel())) * 2**0.5)


def loud_dropout(x, p, train):
    mask = torch.rand_like(x) >= p
    return x * mask * (1.05 / (1 - p)), mask


torch.manual_seed(0)
X = torch.randn(64, 256)
FAULTS = {
    "worst_element": ("tanh", lambda x: right_tanh(x) * 1.01, lambda: X.t().tanh()),
    "bias": ("tanh", lambda x: truncated(right_tanh(x.float())), lambda: X.bfloat16().tanh()),
    "accumulator": ("mm", narrow_mm, lambda: X.bfloat16() @ X.bfloat16().t()),
    "non_finite": ("tanh", one_nan, X.tanh),
    "inexact": ("flip", lambda x, dims: x.clone(), lambda: X.flip(0)),
    "integer": ("flip", lambda x, dims: x + 1, lambda: (torch.arange(4) + 2**60).flip(0)),
    "complex": ("tanh", lambda x: right_tanh(x) * 1.01, lambda: torch.complex(X, X / 9).tanh()),
    "one_tensor_twice": ("hypot", lambda a, b: a + b, lambda: X.hypot(X)),
    "no_dimension": ("tanh", lambda x: right_tanh(x) * 1.01, X[0, 0].tanh),
    "structure": ("tanh", lambda x: right_tanh(x)[1:], X.tanh),
    "contract": ("tanh", scribbling_tanh, lambda: X.clone().tanh()),
    "in_place": ("tanh_", lambda x: x.copy_(right_tanh(x) * 1.01), lambda: X.clone().tanh_()),
    "list": ("_foreach_neg", lambda xs: [-xs[0], xs[1] * 1], lambda: torch._foreach_neg([X, X])),
    "invalid_answer": ("max.dim", lambda x, *_: (x.amax(1), x.argmin(1)), lambda: X.max(1)),
    "distribution": ("normal_", lambda x, *_: x.uniform_(-1, 1), lambda: X.clone().normal_()),
    "repeated_draw": ("normal_", stuck_normal, lambda: [torch.zeros(999).normal_() for _ in "ab"]),
    "dropout": ("native_dropout", loud_dropout, lambda: aten.native_dropout(X, 0.3, True)),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_the_script_fails_until_the_kernel_is_fixed(kind):
    op, kernel, work = FAULTS[kind]
    with overridden(op, kernel):
        script = write(failures(work)[-1].id)
        assert status_of(script) == 1
    assert status_of(script) == 0


def test_an_integer_whose_sign_bit_is_wrong_is_a_fault(capsys):
    x = torch.full((4,), 2**60)
    with overridden("flip", lambda x, dims: x + 1):
        script = write(failures(lambda: x.flip(0))[0].id)
        assert status_of(script) == 1
    assert f"is {2**60 + 1}, expected {2**60} " in capsys.readouterr().out
    with overridden("flip", lambda x, dims: x | -(2**63)):
        assert status_of(script) == 1


def test_a_vendor_needs_nothing_of_opjudge():
    job = IMPORTS + "planted = faults.faulty_tanh(); planted.__enter__()\n"
    Path("driver.py").write_text(job)
    result = harness.run(harness.python(job + "torch.linspace(1, 2, 12).view(3, 4).tanh()"))
    command = re.search(r"to reproduce: opjudge (.*)", result.stderr)[1].split()
    assert harness.opjudge(*command).returncode == 0

    def alone(*words):
        script = [sys.executable, "-I", Path(command[-1]) / "repro.py", *words]
        return subprocess.run(script, capture_output=True, text=True, check=False)

    faulty = alone("--load", "driver")
    assert (faulty.returncode, alone().returncode, alone("--device=none").returncode) == (1, 0, 2)
    assert re.search(r"results\[0\]\[2, 3\] is 0.9736\d+, expected 0.9640\d+ within", faulty.stdout)
    assert harness.opjudge(*command).returncode == 0
    (Path(command[-1]) / "repro.py").write_text("print('my own')\n")
    assert "exists" in harness.opjudge(*command).stderr


@pytest.mark.parametrize("seed", range(4))
def test_strides_offsets_and_aliasing_come_back(seed):
    chance = random.Random(seed)
    base = torch.randn(8, 12, 10)
    start, step = chance.randrange(3), chance.randrange(1, 4)
    a = base[start : start + 4, ::step].permute(chance.sample(range(3), 3))
    b = base[5:, 1, 2][:1].expand(a.shape)
    seen = []

    def spy(a, b):
        shared = a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
        seen.append([shared, [(x.tolist(), x.stride(), x.storage_offset()) for x in (a, b)]])
        return a + b

    with overridden("hypot", spy):
        assert status_of(write(failures(lambda: a.hypot(b))[0].id)) == 1
    assert seen[0] == seen[1]
    assert seen[0][0]


def test_precision_flags_come_back():
    seen = []

    def spy(a, b):
        seen.append(torch.get_float32_matmul_precision())
        return a.new_zeros(a.shape[0], b.shape[1])

    with overridden("mm", spy):
        torch.set_float32_matmul_precision("high")
        try:
            script = write(failures(lambda: X @ X.t())[0].id)
            torch.set_float32_matmul_precision("highest")
            assert status_of(script) == 1
        finally:
            torch.set_float32_matmul_precision("highest")
    assert seen == ["high", "high"]


def test_a_fixed_standards_failure_has_a_script_too():
    with faulty_tanh():
        script = write(failures(X.tanh, standard="msprobe")[0].id)
        assert status_of(script) == 1
    assert status_of(script) == 0


def test_attention_that_is_judged_by_heads_has_one_script():
    q = torch.randn(1, 4, 2048, 256, dtype=torch.bfloat16)
    k = q[:, :, :16].contiguous()
    op = aten._scaled_dot_product_flash_attention_for_cpu.default
    output, statistics = op(q, k, k)
    output[0, 3, 5] += 1
    with opjudge.Judge(db="opjudge.db") as judge:
        verdict = judge.check(op, (q, k, k), {}, (output, statistics))
    assert "query heads 2 to 3" in verdict.reason
    script = write(verdict.id)
    assert status_of(script) == 0
    with overridden(op.name().removeprefix("aten::"), lambda *_, **__: (output, statistics)):
        assert status_of(script) == 1


def test_names_stay_text_in_the_script():
    name = '"""\\\n\'; raise SystemExit(7) # {{ op }} \u2028\udc80'
    model = torch.nn.Sequential()
    model.add_module(name, torch.nn.Tanh())
    with faulty_tanh():
        script = write(failures(lambda: model(X))[0].id)
    assert status_of(script) == 0
    assert runpy.run_path(str(script))["MODULE"] == name[:-1] + "\\udc80"


def test_a_call_that_was_not_kept_names_one_that_was():
    with faulty_tanh():
        failed = failures(lambda: [X[:1].tanh() for _ in range(200)] + [X.neg()])
    with contextlib.closing(sqlite3.connect("opjudge.db")) as database:
        [(kept,)] = database.execute("SELECT count(*) FROM evidence")
    assert 3 <= kept <= 12
    client = failed[0].id.partition("-")[0]
    for call, words in [
        (failed[-1].id, f"use {failed[0].id}"),
        (f"{client}-200", "did not fail"),
        (f"{client}-201", "has no call"),
        ("'; --", "has no call"),
    ]:
        done = harness.opjudge("repro", call, "--out", "unused")
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert not Path("unused").exists()


def test_the_cap_holds_and_leaves_room_for_other_findings():
    job = IMPORTS + "with faults.faulty_tanh():\n"
    job += "  for dtype in [torch.float32] * 3 + [torch.float64]:\n"
    job += "    torch.ones(20_000, dtype=dtype).tanh()\n  torch.ones(10**6).half().tanh()"
    result = harness.run(harness.python(job), "--max-evidence=1500KiB", "--workers=1")
    report = json.loads(harness.opjudge("report", "--format=json").stdout)
    assert {f["dtype"]: bool(f["repro"]) for f in report["failures"]} == {
        "float32": True,
        "float64": True,
        "float16": False,
    }
    done = harness.opjudge("repro", result.having("fail")[-1]["id"], "--out", "unused")
    assert "--max-evidence" in done.stderr
    assert Path("opjudge.db").stat().st_size < 1600 << 10
    assert Path("opjudge.db").stat().st_mode & 0o077 == 0


def test_a_server_gives_tensors_to_their_owner_and_to_readers_alone(lab):
    with faulty_tanh(), opjudge.Judge(lab.address, "red") as judge, judge.capture():
        torch.randn(600_000).tanh()
    call = judge.verdicts()[-1].id
    absent = call[:-1] + "9"
    asked = [
        harness.opjudge("repro", name, "--out", who, "--server", lab.address, "--tls", who)
        for who, name in [("blue", call), ("blue", absent), ("red", call), ("admin", call)]
    ]
    assert [done.returncode for done in asked] == [2, 2, 0, 0]
    assert asked[0].stderr.replace(call, absent) == asked[1].stderr
    with faulty_tanh():
        assert status_of(Path("red/repro.py")) == 1


def test_a_reproducer_comes_from_a_database_of_schema_3():
    shutil.copy(Path(__file__).parent / "fixtures/stores/schema3.db", "opjudge.db")
    report = json.loads(harness.opjudge("report", "faulty", "--format=json").stdout)
    (failure,) = report["verdicts"]
    # This machine's kernel has no such fault.
    assert status_of(write(failure["id"])) == 0
