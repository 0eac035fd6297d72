"""The reports on stored runs, with the HTML one in a browser."""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
import torch

import harness
import opjudge
from programs.faults import overridden

ODD_NAME = '</script><img src=x onerror="title=1">{{plotly}}]]>&\x1b\uffff'
JOB = f"""
import sys, torch
library = torch.library.Library("aten", "IMPL")
for op in sys.argv[2:]:
    library.impl(op, torch.sigmoid, "CPU")
model = torch.nn.Sequential(torch.nn.Linear(4, 4))
model.add_module({ODD_NAME!r}, torch.nn.Tanh())
x = model(torch.ones(2, 4)).sin().cos()
if sys.argv[1] == "all":
    x.exp()
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "runs.db"
    for name, *words in [("old", "all", "tanh", "sin", "exp"), (ODD_NAME[:-2], "", "tanh", "cos")]:
        flags = ["--db", path, "--run-id", name]
        done = harness.opjudge("run", *flags, "--", *harness.python(JOB), *words)
        assert "FAIL" in done.stderr, done.stderr
    return path


def report(db, *words):
    done = harness.opjudge("report", "--db", db, *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def data_of(page):
    return json.loads(re.search(r'(?s)application/json">(.*?)</script>', page)[1])


def test_against_tells_a_finding_that_is_gone_from_one_that_was_not_checked(db):
    changes = json.loads(report(db, "--against=old", "--format=json"))
    kinds = {"new": "cos", "still": "tanh", "gone": "sin", "not_checked": "exp"}
    assert {kind: [f["op"] for f in changes[kind]] for kind in kinds} == {
        kind: [f"aten::{op}"] for kind, op in kinds.items()
    }
    text = report(db, "--against=old")
    assert "GONE  aten::sin" in text
    assert "1 new, 1 still there, 1 gone, 1 not checked again" in text
    assert "\x1b" not in text


def test_junit_has_a_case_for_each_operator(db):
    [suite] = ElementTree.fromstring(report(db, "--format=junit"))
    failed = {case.get("name"): case[0] for case in suite if case.find("failure") is not None}
    assert list(failed) == ["aten::cos", "aten::tanh"]
    assert suite.get("name") == ODD_NAME[:-2]
    assert [int(suite.get(key)) for key in ("tests", "failures", "errors")] == [len(suite), 2, 0]
    assert "but should be" in failed["aten::tanh"].get("message")
    assert ODD_NAME[:-2] in failed["aten::tanh"].text


def test_junit_shows_an_incomplete_check_as_an_error(db):
    with contextlib.closing(sqlite3.connect(shutil.copy(db, "torn.db"))) as database, database:
        database.execute("UPDATE client SET account = NULL")
    [suite] = ElementTree.fromstring(report("torn.db", "--format=junit"))
    assert "not finished" in suite.find("*/error").get("message")


# Runs in the page after its own script, and leaves what a user would see in the title.
PROBE = """<script>
const seen = () => Object.fromEntries(["findings", "modules", "operators", "calls"].map(
    (id) => [id, document.getElementById(id).innerText]));
const set = (id, value, event) => Object.assign(document.getElementById(id), {value})
    .dispatchEvent(new Event(event));
const all = seen();
set("search", "TANH float32", "input");
const searched = seen();
set("search", "", "input");
set("status", "pass", "change");
const found = {all, searched, passing: seen(), title: document.title};
onload = () => {
  for (const what of ["img", ".point", ".bars .point", "#map .hm image"])
    found[what] = document.querySelectorAll(what).length;
  document.title = "found:" + encodeURIComponent(JSON.stringify(found));
};
</script>"""


def browse(page):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    Path("page.html").write_text(page + PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync user-data-dir=profile dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), Path("page.html").resolve()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    return json.loads(unquote(re.search("<title>found:(.*?)</title>", dom)[1]))


def test_the_page_shows_searches_and_keeps_names_as_text(db):
    found = browse(report(db, "--format=html"))
    assert (found["title"], found["img"]) == (f"{ODD_NAME[:-2]} - opjudge", 0)
    assert found[".point"] > found[".bars .point"] > 0
    assert found["#map .hm image"] == 1
    assert "opjudge repro " in found["all"]["findings"]
    for part in ("findings", "modules", "calls"):
        assert ODD_NAME[:-2] in found["all"][part]
    assert re.findall(r"aten::\w+", found["all"]["findings"]) == ["aten::tanh", "aten::cos"]
    assert re.findall(r"aten::\w+", found["searched"]["findings"]) == ["aten::tanh"]
    passing = found["passing"]["operators"]
    assert ("aten::addmm" in passing, "aten::tanh" in passing) == (True, False)


def test_the_page_does_not_grow_with_the_run(db):
    with contextlib.closing(sqlite3.connect(shutil.copy(db, "long.db"))) as database, database:
        for doubling in range(13):
            database.execute(
                "INSERT INTO verdict SELECT client, sequence + 100 * ?1, op, rank, step + ?1, "
                "phase, module, source, status, cause, reason, outputs FROM verdict",
                [2**doubling],
            )
    page = report("long.db", "--format=html")
    data = data_of(page)
    assert sum(share["fail"] for share in data["stretches"]) == data["totals"]["failed"] == 2**14
    assert (data["stretch_steps"], len(data["calls"])) == (16, 100)
    assert len(page) - len(report(db, "--format=html")) < 200_000


def test_the_map_shows_where_the_errors_lie_and_the_finding_what_sets_them_apart():
    def tanh_with_a_bad_corner(x):
        result = torch.tanh(x, out=torch.empty(x.shape))
        if not x.is_contiguous():
            result[-4:, :2] = 0
        return result

    x = torch.rand(128, 128) + 1
    with (
        overridden("tanh", tanh_with_a_bad_corner),
        opjudge.Judge(db="map.db") as judge,
        judge.capture(),
    ):
        x.tanh(), x.t().tanh()
    data = data_of(report("map.db", "--format=html"))
    assert (
        data["failures"][0]["contrast"]
        == "fails only with non-contiguous inputs; 1 other call passes"
    )
    [cells] = data["maps"]
    assert (cells["shape"], cells["columns"]) == ([128, 128], 64)
    assert [cell for cell, ratio in enumerate(cells["ratios"]) if ratio > 1] == [31 * 64]


def test_the_map_shows_a_wrong_sign_bit():
    x, signs = torch.full((4,), 2**60), torch.tensor([0, -(2**63), 0, 0])
    with (
        overridden("flip", lambda x, dims: x | signs),
        opjudge.Judge(db="map.db") as judge,
        judge.capture(),
    ):
        x.flip(0)
    [cells] = data_of(report("map.db", "--format=html"))["maps"]
    assert [ratio > 1 for ratio in cells["ratios"]] == [False, True, False, False]


@pytest.mark.parametrize(
    ("flag", "status", "result"),
    [("--overflow-only", 0, "pass"), ("--ops=sin,erfinv", 2, "incomplete")],
)
def test_runs_and_submit_agree_with_the_exit_status_of_run(flag, status, result):
    job = harness.python("import torch; torch.ones(2).sin()")
    harness.opjudge("run", flag, "--record=recording", "--", *job)
    assert harness.opjudge("submit", "recording").returncode == status
    assert json.loads(report("opjudge.db", "--format=json"))["totals"]["complete"] == (status == 0)
    assert f" {result} " in harness.opjudge("runs").stdout
