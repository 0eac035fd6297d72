"""Programs that start processes of their own, or change how Python starts."""

import collections
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, line_of, opjudge, program, python, run


def failures(result):
    return [(v["op"], v["module"], v["source"]) for v in result.having("fail")]


def skipped(result):
    return {verdict["op"] for verdict in result.having("skip")}


@pytest.fixture(scope="module")
def plain_loading():
    return subprocess.check_output(program("loading.py", "fork"), text=True)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(start, plain_loading):
    result = run(program("loading.py", start))

    assert result.status == 1, result.stderr
    assert result.stdout == plain_loading
    line = line_of(PROGRAMS / "loading.py", "torch.tanh(")
    assert failures(result) == [("aten::tanh", "", line)]
    assert skipped(result) <= {"aten::uniform_", "aten::random_"}
    clients = [v["id"].rsplit("-", 1)[0] for v in result.verdicts if v["source"] == line]
    tanh_calls = [v for v in result.verdicts if (v["op"], v["source"]) == ("aten::tanh", line)]
    assert (len(tanh_calls), len(set(clients))) == (8, 2)


def test_torch_compile(monkeypatch):
    monkeypatch.setenv("CXX", shutil.which(f"{platform.machine()}-conda-linux-gnu-g++"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(Path("inductor").absolute()))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    # Probing the compiler and precompiling headers would take longer than all the rest.
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "0")
    monkeypatch.setenv("TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS", "0")
    # Both runs trace in full, and share only the compiled C++.
    monkeypatch.setenv("TORCHINDUCTOR_FX_GRAPH_CACHE", "0")
    monkeypatch.setenv("TORCHINDUCTOR_AUTOGRAD_CACHE", "0")
    result = run(program("compiled.py"))
    plain = json.loads(subprocess.check_output(program("compiled.py"), text=True))

    assert result.status == 1, result.stderr
    assert plain["stats"]["unique_graphs"] > 0
    assert json.loads(result.stdout) == plain
    tanh = line_of(PROGRAMS / "small_model.py", "torch.tanh(")
    assert failures(result) == [("aten::tanh", "blocks.1", tanh)]
    assert skipped(result) <= {"aten::uniform_"}

    def model_calls(step):
        verdicts = [v for v in result.verdicts if v["step"] == step]
        start = next(i for i, v in enumerate(verdicts) if v["op"] == "aten::sin")
        return collections.Counter((v["op"], v["module"], v["source"]) for v in verdicts[start:])

    assert model_calls(0) == model_calls(1), "the tracing of step 0 has verdicts"
    products = [v for v in result.having("pass") if v["op"] == "aten::addmm.out"]
    # A graph belongs to the module that it begins in. The first one has inlined `blocks.0`.
    assert [v["module"] for v in products] == ["", "blocks.2"] * 3
    assert all(v["source"].startswith(str(PROGRAMS)) for v in products)
    unchecked = json.loads(opjudge("report", "--format", "json").stdout)["unchecked"]
    assert [entry["what"] for entry in unchecked] == ["compiled regions"]
    assert "compiled regions" in result.stderr


@pytest.mark.parametrize("first_line", ["", "import torch"], ids=["plain", "imports_torch"])
def test_the_users_sitecustomize_still_runs(first_line, monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(f"{first_line}\nMARK = 'mine'\nprint('started')\n")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()), prepend=os.pathsep)
    result = run(python("import sitecustomize, torch; torch.ones(2); print(sitecustomize.MARK)"))

    assert result.status == 0, result.stderr
    assert result.stdout == "started\nmine\n"
    assert [verdict["op"] for verdict in result.having("pass")] == ["aten::ones"]


def test_an_import_hook_of_the_old_kind_does_no_harm():
    hook = "type('Hook', (), {'find_module': lambda *_: None})()"
    result = run(
        python(f"import sys; sys.meta_path.insert(1, {hook}); import torch; torch.ones(2)")
    )
    assert result.status == 0, result.stderr
