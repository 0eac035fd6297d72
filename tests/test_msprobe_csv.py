"""msprobe's CSV files: `report --format msprobe` and `api_precision_compare`."""

import csv
import io
import json
import random
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import golden
import harness

SAMPLES = golden.FOLDER / "csv"
DEVICE, PEER = SAMPLES / "replay" / "device.csv", SAMPLES / "replay" / "peer.csv"
VERDICT, STANDARD = 25, 26


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def text_of(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def write(name, rows):
    Path(name).write_bytes(text_of(rows).encode())
    return name


def first_line(path):
    return path.read_bytes().partition(b"\n")[0]


@dataclass
class Comparison:
    status: int
    stderr: str
    result: Path | None
    details: Path | None

    def statuses(self):
        return {row[0]: row[1] for row in read(self.result)[1:]}


def compare(device, peer, *before):
    out = Path(tempfile.mkdtemp(dir=".")) / "new"
    done = harness.opjudge(
        *before, "api_precision_compare", "-npu", device, "-gpu", peer, "-o", out
    )
    files = (
        next(out.glob(f"api_precision_compare_{k}_*.csv"), None) for k in ("result", "details")
    )
    return Comparison(done.returncode, done.stderr, *files)


def test_a_replayed_model_gets_msprobes_files():
    done = compare(DEVICE, PEER, "-f", "pytorch")
    assert (done.status, done.stderr) == (1, "")
    assert re.fullmatch(r"api_precision_compare_result_\d{14}\.csv", done.result.name)
    assert done.result.read_bytes() == (SAMPLES / "replay" / "result.csv").read_bytes()
    expected = SAMPLES / "replay" / "details.csv"
    assert first_line(done.details) == first_line(expected)
    assert [row[:-1] for row in read(done.details)] == [row[:-1] for row in read(expected)]
    assert compare(PEER, PEER).status == 0


# The files do not hold what it would take to correct these.
BEYOND_REPAIR = {
    "current": {"elementwise_fp32_noisy", "exact_fp32_one_ulp"},
    "july2025": {"inf_reference_only"},
}


@pytest.mark.parametrize("version", BEYOND_REPAIR)
def test_golden_cases(version):
    folder = SAMPLES / f"metrics_{version}"
    done = compare(folder / "device.csv", folder / "peer.csv")
    ours, theirs = ({r[0]: r for r in read(f)} for f in (done.details, folder / "details.csv"))
    assert ours.keys() == theirs.keys()
    results, their_results = (
        {r[0]: r for r in read(f)} for f in (done.result, folder / "result.csv")
    )
    for name, case in golden.CASES.items():
        if version not in case:
            continue
        call = case["row"].partition(".forward")[0]
        row, their_row = (rows[f"{call}.forward.output.0"] for rows in (ours, theirs))
        faults = case["known_faults"].get(f"{version}.three_way", [])
        if not faults or name in BEYOND_REPAIR[version]:
            assert row[VERDICT : STANDARD + 1] == their_row[VERDICT : STANDARD + 1], name
            if call in their_results:
                assert results[call][:3] == their_results[call][:3], name
        elif {"F11", "F12"} & set(faults):
            assert row[VERDICT] == "SKIP", name
        else:
            assert row[VERDICT] == ("pass" if name in golden.HEALTHY else "error"), name
        assert results[call][1] == row[VERDICT]


def with_numbers(rows, spell):
    def cell(text):
        return spell(float(text)) if text.strip() else ""

    return [rows[0]] + [[*row[:4], *map(cell, row[4:21]), *row[21:]] for row in rows[1:]]


def comma(number):
    return repr(number).upper().replace(".", ",")


TRIPS = {
    "line feeds": lambda rows: text_of(rows, lineterminator="\n"),
    "quotes": lambda rows: text_of(rows, quoting=csv.QUOTE_ALL),
    "tabs": lambda rows: text_of(rows, delimiter="\t"),
    "semicolons": lambda rows: "sep=;\r\n" + text_of(with_numbers(rows, comma), delimiter=";"),
    "decimal commas": lambda rows: text_of(with_numbers(rows, comma)),
    "title": lambda rows: text_of([["Sign-off, week 3", ""], [], *rows]),
    "blank rows": lambda rows: text_of([r for row in rows for r in (row, [], [""] * 23)]),
    "columns": lambda rows: text_of([["note", *reversed(row), ""] for row in rows]),
    "case": lambda rows: text_of(
        [[title.upper() for title in rows[0]]] + [[*r[:21], r[21].title(), r[22]] for r in rows[1:]]
    ),
    "joined": lambda rows: text_of(rows[:9]) + "\ufeff" + text_of([rows[0], *rows[9:]]),
}


@pytest.mark.parametrize("trip", TRIPS)
def test_a_trip_through_a_spreadsheet_changes_nothing(trip):
    for path in (DEVICE, PEER):
        Path(path.name).write_bytes(TRIPS[trip](read(path)).encode())
    done, clean = compare(DEVICE.name, PEER.name), compare(DEVICE, PEER)
    assert (done.status, done.stderr) == (1, "")
    assert done.details.read_bytes() == clean.details.read_bytes()


def edited(old, new):
    return DEVICE.read_bytes().replace(old, new, 1)


BAD_FILES = {
    "not UTF-8": text_of(read(DEVICE)).encode("gbk"),
    "UTF-16": text_of(read(DEVICE)).encode("utf-16"),
    "save it as CSV UTF-8": text_of(read(DEVICE)).encode("utf-16-le"),
    "no header": b"",
    "no column 'DEVICE Dtype'": (SAMPLES / "replay" / "result.csv").read_bytes(),
    "line 2: the row has 6 cells": DEVICE.read_bytes().partition(b", , ,")[0],
    "line 2: unexpected end": DEVICE.read_bytes().partition(b"Max abs")[0],
    "line 2: it has a NUL": edited(b"Max abs", b"\0"),
    "line 2: '#VALUE!'": edited(b"1.00000000000000", b"#VALUE!"),
    "decimals or thousands": edited(b"1.00000000000000", b'"1,234"'),
    "out of range": edited(b"0.11458333333333", b"11458333333333"),
    "line 2: 'passed'": edited(b",pass,", b",passed,"),
    "is not a name": edited(b".forward.output.0", b""),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(cause):
    Path("bad.csv").write_bytes(BAD_FILES[cause])
    done = compare(DEVICE, "bad.csv")
    assert (done.status, done.result) == (2, None)
    (line,) = done.stderr.splitlines()
    assert line.startswith("opjudge: bad.csv: ")
    assert cause in line


def test_a_file_that_is_cut_short_never_passes():
    whole = PEER.read_bytes()
    for size in random.Random(0).sample(range(len(whole) - 600), 12):
        Path("cut.csv").write_bytes(whole[:size])
        assert (compare("cut.csv", PEER).status, compare(PEER, "cut.csv").status) == (2, 2), size


def test_the_order_of_the_peers_rows_does_not_matter():
    header, *rows = read(PEER)
    random.Random(0).shuffle(rows)
    done = compare(DEVICE, write("peer.csv", [header, *rows]))
    assert done.result.read_bytes() == (SAMPLES / "replay" / "result.csv").read_bytes()


def test_names_that_repeat_are_paired_in_order():
    header, *bad = read(DEVICE)
    good = read(PEER)[1:]
    steps = write("steps.csv", [header, *good, *bad])
    assert compare(steps, steps).status == 0
    assert compare(steps, write("swapped.csv", [header, *bad, *good])).status == 1


def test_a_peer_of_another_shape_is_no_peer():
    Path("peer.csv").write_bytes(PEER.read_bytes().replace(b"(2, 6, 8)", b"(4, 6, 8)", 1))
    done = compare(PEER, "peer.csv")
    assert (done.status, done.statuses()["Functional.embedding.0"]) == (2, "SKIP")
    assert "another dtype or size" in done.stderr


def test_an_output_that_one_side_alone_has_skipped_leaves_the_verdict_incomplete():
    header, first, *rows = read(PEER)
    crashed = [first[0], *" " * 20, "SKIP", "unchecked: it crashed the process: SIGSEGV"]
    skipping = write("skipping.csv", [header, crashed, *rows])
    for done in (compare(skipping, PEER), compare(PEER, skipping)):
        assert (done.status, "it crashed the process" in done.stderr) == (2, True)
    assert compare(skipping, skipping).status == 0


def test_a_dropout_may_be_missing_as_it_is_from_msprobes_files():
    rows = read(PEER)
    ours = write("ours.csv", [*rows, ["Functional.dropout.0.forward.output.0", *rows[1][1:]]])
    assert (compare(ours, PEER).status, compare(PEER, ours).status) == (0, 0)


def test_text_never_becomes_a_formula():
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", 'a;=1,"b"', "a\x1b[2J"]
    rows = [[f"{text}.forward.output.0", *" " * 20, "SKIP", text] for text in texts]
    name = write("$(it) 'is'.csv", [read(PEER)[0], *rows])
    guarded = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", 'a;\'=1,"b"', "a\\x1b[2J"]
    assert read(compare(name, name).result)[1:] == [[text, "SKIP", " ", text] for text in guarded]


def test_a_missing_python_is_named():
    Path("opjudge").symlink_to(shutil.which("opjudge"))
    done = harness.opjudge("api_precision_compare", "-npu", PEER, "-gpu", PEER, env={"PATH": "."})
    assert (done.returncode, "put python3 on PATH" in done.stderr) == (2, True)


def test_no_file_is_overwritten():
    for _ in range(3):
        harness.opjudge("api_precision_compare", "--npu_csv_path", DEVICE, "--gpu_csv_path", PEER)
    assert len(list(Path().glob("api_precision_compare_*.csv"))) == 6


def tables_of_run(name, standard, *arguments, flags=()):
    program = harness.program("for_tables.py", *arguments)
    run = harness.run(program, "--standard", standard, "--run-id", name, *flags)
    done = harness.opjudge("report", name, "--format", "msprobe", "--out", name, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return run, *map(Path, done.stdout.splitlines())


def test_a_runs_tables_are_msprobes_and_can_be_compared(server):
    run, result, details = tables_of_run("tables-device", "msprobe", "faulty", flags=server.flags)
    assert re.fullmatch(r"accuracy_checking_result_\d{14}_rank0\.csv", result.name)
    assert details.name == result.name.replace("result", "details")
    assert first_line(details) == first_line(DEVICE)
    assert result.read_bytes().startswith(
        b"\xef\xbb\xbfAPI name,Forward Test Success,Backward Test Success,Message\r\n"
    )
    assert b"\r\nAten.mm.0,pass, \r\n" in result.read_bytes()
    assert (
        b'\r\nAten.relu.0.forward.output.0,torch.float64,torch.float32,"(32, 32)",1.00000000000000,'
        in details.read_bytes()
    )
    words = {"pass": "pass", "warn": "warning", "fail": "error", "skip": "SKIP"}
    verdicts = json.loads(
        harness.opjudge("report", "tables-device", "--format", "json", *server.flags).stdout
    )
    assert [row[1] for row in read(result)[1:]] == [
        words[v["status"]] for v in verdicts["verdicts"]
    ]
    rows = {row[0].replace(".forward.output", ""): row for row in read(details)[1:]}
    assert {len(row) for row in rows.values()} == {23}
    assert rows["Aten.sum.2.0"][1:5] == ["torch.float32", "torch.bfloat16", "()", " "]
    assert rows["Aten.argmax.0.0"][1:4] == ["torch.int64", "torch.int64", "(32,)"]
    assert rows["Aten.sin.0.0"][4:6] == ["nan", "nan"]
    assert "for_tables.py" in rows["Aten.tanh.0.0"][22]
    (mm, *_) = (v["outputs"][0]["metrics"] for v in run.verdicts if v["op"] == "aten::mm")
    assert rows["Aten.mm.0.0"][18:21] == [
        f"{mm[k]:.14f}" for k in ("max_ulp", "mean_ulp", "ulp_over_rate")
    ]

    healthy, _, peer = tables_of_run("peer", "msprobe-three-way")
    done = compare(details, peer)
    assert (done.status, done.stderr) == (1, "")
    failed = {name for name, status in done.statuses().items() if status == "error"}
    assert failed == {"Aten.tanh.0", "Aten.maximum.0", "Aten.sin.0"}
    assert {row[STANDARD] for row in read(done.details)[1:]} == {
        " ", "标杆比对法", "绝对阈值法", "二进制一致法", "ULP误差比对法", "双千指标法",
    }  # fmt: skip
    # The tensors and their metrics get the same verdict.
    assert (healthy.status, compare(peer, peer).status) == (0, 0)


def test_tables_of_the_calibrated_standard_say_what_they_lack():
    _, _, details = tables_of_run("calibrated", "calibrated")
    done = compare(details, details)
    assert done.status == 2
    assert "--standard msprobe" in done.stderr


def test_each_rank_gets_its_own_tables():
    both = " && ".join(f'RANK={rank} "$@"' for rank in (0, 3))
    code = harness.python("import torch; torch.ones(2).tanh()")
    assert harness.run(["sh", "-c", both, "sh", *code]).status == 0
    paths = harness.opjudge("report", "--format", "msprobe").stdout.split()
    assert [path[-9:] for path in paths] == ["rank0.csv"] * 2 + ["rank3.csv"] * 2
    assert read(paths[0])[-1] == read(paths[2])[-1] == ["Aten.tanh.0", "pass", " "]

    refused = harness.opjudge("report", "--format", "msprobe", "--out", paths[0])
    assert (refused.returncode, "cannot write" in refused.stderr) == (2, True)
