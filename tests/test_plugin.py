"""A user's own bench function, built as docs/bench-functions.md says."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import opjudge
from harness import python, run, serve

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "plugin"
COMPILER = f"{platform.machine()}-conda-linux-gnu-g++"
SCRIPT = [sys.executable, EXAMPLE / "custom_op.py"]

UNRULY = f"""
#include "{EXAMPLE}/fused_layer_norm.cc"
const Registration kUnruly{{{{
    {{"test::throws(Tensor x) -> Tensor",
     [](const Call&) -> Outputs {{ throw std::runtime_error("no idea"); }}, Arithmetic::kExact}},
    {{"test::throws_a_number(Tensor x) -> Tensor",
     [](const Call&) -> Outputs {{ throw 7; }}, Arithmetic::kExact}},
    {{"test::aborts(Tensor x) -> Tensor",
     [](const Call&) -> Outputs {{ std::abort(); }}, Arithmetic::kExact}},
    {{"test::forgets(Tensor x) -> (Tensor, Tensor)",
     [](const Call& call) -> Outputs {{ return {{{{call.Tensor("x")}}}}; }}, Arithmetic::kExact}},
}}}};
"""


def build(source, folder):
    library = folder / "plugin.so"
    includes = [Path(opjudge.__file__).parent / "include", Path(sys.prefix) / "include"]
    command = [COMPILER, "-std=c++20", "-shared", "-fPIC"]
    command += [f"-I{include}" for include in includes]
    subprocess.run([*command, "-xc++", "-", "-o", library], input=source, text=True, check=True)
    return library


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    manual = (ROOT / "docs/bench-functions.md").read_text()
    commands = re.search(r"(?s)## A plugin.*?```sh\n(.*?)```", manual)[1]
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "fused_layer_norm.cc").write_text(UNRULY)
    environment = os.environ | {"CXX": COMPILER}
    subprocess.run(["bash", "-ec", commands], cwd=folder, env=environment, check=True)
    return folder / "fused_layer_norm.so"


def statuses(result):
    return [v["status"] for v in result.verdicts if v["op"] == "example::fused_layer_norm"]


def test_the_example_plugin_judges_the_example_operator(plugin):
    assert statuses(run(SCRIPT)) == ["skip", "skip"]
    assert statuses(run(SCRIPT, "--plugin", plugin)) == ["pass", "pass"]
    faulty = run([*SCRIPT, "--faulty"], "--plugin", plugin)
    assert (faulty.status, statuses(faulty)) == (1, ["fail", "fail"])


def test_a_function_that_misbehaves_costs_its_call_alone(plugin, tls):
    x, weight = torch.randn(4, 8), torch.ones(8)
    with (
        serve(tls, "results.db", "--workers=1", "--plugin", plugin) as server,
        opjudge.Judge(server.address, tls) as judge,
    ):
        verdicts = [
            judge.check(f"test::{name}", (x,), {}, x)
            for name in ("throws", "throws_a_number", "aborts")
        ]
        args = (x, weight, weight * 0, [8], 1e-5)
        result = (torch.layer_norm(x, [8]), None, None)
        verdicts.append(judge.check("example::fused_layer_norm", (*args, True), {}, result))
        assert judge.check("example::fused_layer_norm", args, {}, result).status == "pass"
    words = ["no idea", "no std::exception", "SIGABRT", "does not cover memory_efficient"]
    for verdict, expected in zip(verdicts, words, strict=True):
        assert verdict.status == "skip"
        assert expected in verdict.reason


def test_a_result_that_the_function_forgets_is_no_pass(plugin):
    x = torch.ones(3)
    with opjudge.Judge(plugins=[plugin]) as judge:
        verdict = judge.check("test::forgets", (x,), {}, (x, x * torch.nan))
    assert verdict.status == "skip"
    assert "must give 2 outputs, one for each return, and gave 1" in verdict.reason


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "does not exist"),
        ("int unrelated;", "is not opjudge's"),
        ('extern "C" void OpjudgePluginVersion(int* v) { v[0] = 99; }', "built for interface 99"),
        ("int Missing(); int x = Missing();", "undefined symbol"),
        ("int x = (__builtin_abort(), 0);", "SIGABRT"),
    ],
)
def test_run_refuses_a_bad_plugin(source, words, tmp_path):
    library = build(source, tmp_path) if source else tmp_path / "plugin.so"
    result = run(python("print('ran')"), "--plugin", library)
    assert (result.status, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert str(library) in line
    assert words in line


def test_serve_names_a_bad_plugin_and_stays_up(tls):
    with serve(tls, "results.db", "--workers=1", "--plugin", "absent.so") as server:
        assert "absent.so does not exist" in server.log[0]
        assert run(python("import torch; torch.ones(1)"), *server.flags).status == 0


def test_a_client_cannot_load_one(server, plugin):
    with pytest.raises(opjudge.Error, match="opjudge serve"):
        opjudge.Judge(server.address, server.tls, plugins=[plugin])
