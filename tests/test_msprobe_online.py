"""msprobe's config.json, its `PrecisionDebugger`, and `run_ut` on captured calls."""

import collections
import contextlib
import csv
import json
import os
import random
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from torch.nn import functional

import harness
import opjudge
from opjudge.msprobe import PrecisionDebugger, module_dump, module_dump_end, seed_all
from outages import stored
from programs import opaque
from programs.msprobe_training import train

SAMPLES = Path(__file__).parent / "fixtures" / "msprobe" / "config"


def end_training():
    """What the end of the process would do."""
    if PrecisionDebugger._instance is not None:
        PrecisionDebugger._instance._training.finish()
    PrecisionDebugger._instance = None


@pytest.fixture(autouse=True)
def fresh_debugger(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # for spills
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    yield
    end_training()


def write(name, config):
    Path(name).write_text(json.dumps(config))
    return name


def sample(name, top=None, **settings):
    config = json.loads((SAMPLES / f"{name}.json").read_text()) | (top or {})
    config[config["task"]] |= settings
    return write(f"{name}.json", config)


def task(name, step=(0,), **settings):
    return write("c.json", {"task": name, "dump_path": "out", "step": step, name: settings})


def results(folder, suffix="_rank0"):
    (path,) = Path(folder).glob(f"accuracy_checking_result_{'[0-9]' * 14}{suffix}.csv")
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row[0]: row[1] for row in list(csv.reader(file))[1:]}


def operators(rows):
    return collections.Counter(name.split(".")[1] for name in rows)


def failed(rows):
    return [name for name, status in rows.items() if status == "error"]


@contextlib.contextmanager
def checker(config, *flags):
    """Gives the process of `run_ut`, and the last word of the line that says that it is ready."""
    command = ["opjudge", "-f", "pytorch", "run_ut", "-config", config, "-o", "csv", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = (line for line in process.stderr if re.search("listening on|following", line))
            yield process, next(ready).split()[-1]
        finally:
            process.kill()


def finish(process):
    said = process.communicate(timeout=harness.TIME_LIMIT)[1]
    return process.returncode, said


def port_of(address):
    return int(address.rpartition(":")[2])


def settings_of(path):
    return harness.opjudge("msprobe-settings", "--config", path)


def test_two_ranks_stream_to_the_server_which_then_ends(tls):
    server = sample("online_tls_server", port=0, tls_path=str(tls), black_list=["gelu"])
    with checker(server) as (process, address):
        client = sample("online_tls_client", port=port_of(address), tls_path=str(tls), list=[])
        # Step 12 is chosen and never comes, so only the exit ends these clients.
        ranks = [
            subprocess.Popen(
                harness.program("msprobe_training.py", client, 11, *flags),
                env=os.environ | {"RANK": str(rank)},
            )
            for rank, flags in enumerate([[], ["--faulty"], ["--faulty"]])
        ]
        assert [rank.wait(harness.TIME_LIMIT) for rank in ranks] == [0, 0, 0]
        status, said = finish(process)
    assert status == 1, said
    healthy, faulty = results("csv"), results("csv", "_rank1")
    assert failed(healthy) == []
    assert failed(faulty) == ["Aten.tanh.0", "Aten.tanh.1"]
    assert list(healthy)[:3] == ["Aten.addmm.0", "Aten.addmm.1", "Aten.tanh.0"]
    assert operators(healthy)["tanh_backward"] == 2
    assert not {"gelu", "gelu_backward"} & set(operators(healthy))
    assert len(list(Path("csv").glob("*details*"))) == 2
    assert "incomplete" not in said


def test_rows_come_while_the_training_runs_and_ctrl_c_leaves_the_check_incomplete(tls):
    server = sample("online_tls_server", port=0, tls_path=str(tls))
    with checker(server, "--standard", "calibrated") as (process, address):
        top = {"step": [0, 5]}
        train(sample("online_tls_client", top, port=port_of(address), tls_path=str(tls)), 1)
        harness.eventually(lambda: any(Path("csv").glob("*result*")))
        harness.eventually(lambda: operators(results("csv")) == {"addmm": 2, "mm": 5, "sum": 2})
        process.send_signal(signal.SIGINT)
        status, said = finish(process)
    assert status == 2
    assert "not finished" in said
    (db,) = Path("csv").glob("*.db")
    assert stored(db)["run"]["standard"] == "calibrated"


def test_a_shared_folder_serves_one_check_after_another():
    os.mkdir("shared")
    server = sample("online_nfs_server", nfs_path="shared", rank_list=[0])
    client = sample("online_nfs_client", {"step": [0, 2]}, nfs_path="shared")
    for _ in range(2):
        shutil.rmtree("csv", ignore_errors=True)
        with checker(server) as (process, _):
            train(client, 3, faulty=True)
            status, said = finish(process)
        end_training()
        # The sample's scope ends before the faulty tanh.
        assert status == 0, said
        counts = operators(results("csv"))
        assert (counts["addmm"], counts["gelu"], counts["gelu_backward"]) == (2, 2, 2)
        assert "tanh" not in counts
    assert len(os.listdir("shared/judged")) == 2


def test_only_what_the_lists_keep_decides_the_status():
    train(task("statistics"), 2, faulty=True)
    assert os.listdir("out") == ["step0"]

    def check(out, **lists):
        config = write("check.json", {"task": "acc_check", "acc_check": lists})
        dump = "out/step0/rank/dump.json"
        return harness.opjudge("acc_check", "-api_info", dump, "-config", config, "-o", out)

    assert check("all").returncode == 1
    assert failed(results("all", "")) == ["Aten.tanh.0"]
    done = check("black", black_list=["tanh", "gleu"])
    assert done.returncode == 0
    assert "black_list has 'gleu', which is no known API" in done.stderr
    done = check("white", white_list=["linear", "conv2d", "gelu"], black_list=["gelu"])
    assert done.returncode == 0
    assert set(operators(results("white", ""))) == {"addmm", "mm"}
    assert "no call matched these of white_list: conv2d" in done.stderr
    assert check("none", white_list=["conv2d"]).returncode == 2


def recorded(step=0):
    """The operators of a step's recording, each with its phase."""
    folder = Path(f"out/step{step}/rank")
    recording = folder / json.loads((folder / "dump.json").read_text())["opjudge_recording"]
    harness.opjudge("submit", recording, "--json", "calls.jsonl", "--workers=1")
    calls = map(json.loads, Path("calls.jsonl").read_text().splitlines())
    return [(call["op"].removeprefix("aten::"), call["phase"]) for call in calls]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"list": ["gelu"]}, [("gelu", "forward"), ("gelu_backward", "backward")]),
        ({"list": ["Torch.tanh.0.backward"]}, [("tanh_backward", "backward")]),
        ({"list": ["linear.1"], "data_mode": ["forward"]}, [("addmm", "forward")]),
        (
            {"scope": ["Functional.linear.1.forward", "Torch.matmul.0.forward"], "list": ["tanh"]},
            [("tanh", "forward"), ("tanh_backward", "backward")],
        ),
        (
            {"scope": ["Torch.matmul.0.backward", "Torch.tanh.0.backward"]},
            [("mm", "backward"), ("tanh_backward", "backward")],
        ),
    ],
)
def test_scope_list_and_data_mode_choose_by_msprobes_names(settings, expected):
    before = functional.gelu, torch.tanh, dict(vars(torch.Tensor))
    train(task("tensor", [1], **settings), 2)
    assert recorded(1) == expected
    assert (functional.gelu, torch.tanh, dict(vars(torch.Tensor))) == before


def test_wrapping_every_api_leaves_the_training_alone():
    plain = train(task("tensor", [9]), 2)
    end_training()
    assert train(task("tensor", list=["forward"]), 2) == plain
    assert {("tanh", "forward"), ("gelu_backward", "backward")} < set(recorded())


def test_a_step_may_start_twice_and_a_second_job_starts_afresh(capfd):
    x = torch.ones(3)
    for _ in range(2):
        PrecisionDebugger(task("tensor"))
        assert PrecisionDebugger("nowhere.json") is PrecisionDebugger._instance
        for function in (torch.sin, torch.cos):
            PrecisionDebugger.start()
            module_dump(torch.nn.Identity(), "unit")
            function(x)
            module_dump_end()
            PrecisionDebugger.stop()
            x.exp()
        assert sorted(recorded()) == [("cos", "forward"), ("sin", "forward")]
        end_training()
    assert "run: opjudge run_ut -api_info " in capfd.readouterr().err


def test_the_dump_samples_work_and_arguments_override_the_file():
    train(sample("dump_tensor"), 5)
    assert sorted(os.listdir("out")) == ["step2", "step3"]
    assert {op for op, _ in recorded(3)} == {"addmm", "mm", "sum.dim_IntList"}
    end_training()
    train(sample("dump_statistics"), 3, dump_path=Path("other"), step=["1-2"])
    assert sorted(os.listdir("other")) == ["step1", "step2"]


def test_free_benchmark_lists_failures_and_fix_mends_them():
    runs = iter(range(100))
    unsteady = opaque.operator(lambda x: x + next(runs), 1)
    debugger = PrecisionDebugger(task("free_benchmark", [1], pert_mode="no_change"))
    for _ in range(2):
        debugger.start()
        unsteady(torch.ones(2, 3).cos())
        debugger.stop()
        debugger.step()
    with open("out/step1/rank0/free_benchmark.csv") as file:
        (row,) = csv.DictReader(file)
    assert row["api_name"] == f"opaque.{unsteady.__name__.split('.')[0]}.0.forward"
    assert (row["rank"], row["step"], row["pert_mode"]) == ("0", "1", "no_change")
    assert (row["dtype"], row["shape"]) == ("torch.float32", "torch.Size([2, 3])")
    end_training()

    losses = []
    for faulty, steps in [(False, [9]), (True, [9]), (True, [])]:
        config = task("free_benchmark", steps, handler_type="fix", list=["tanh"])
        losses.append(train(config, 2, faulty))
        end_training()
    healthy, wrong, mended = losses
    assert mended == pytest.approx(healthy, rel=1e-5)
    assert wrong != pytest.approx(healthy, rel=1e-3)


def test_free_benchmark_leaves_out_no_output_of_a_failed_call():
    library = torch.library.Library("two_faults", "DEF")
    library.define("op(Tensor x) -> (Tensor, Tensor)")
    runs = iter(range(100))

    def unsteady(x):
        run = next(runs)
        return x + run, x * (torch.nan if run else 1)

    library.impl("op", unsteady, "CompositeExplicitAutograd")
    debugger = PrecisionDebugger(task("free_benchmark", pert_mode="no_change"))
    debugger.start()
    torch.ops.two_faults.op(torch.ones(3))
    debugger.step()
    with open("out/step0/rank0/free_benchmark.csv") as file:
        assert [row["output_index"] for row in csv.DictReader(file)] == ["0", "1"]


def test_overflow_check_names_the_first_overflow(capfd):
    debugger = PrecisionDebugger(task("overflow_check", overflow_nums=1))
    debugger.start()
    torch.full((3,), 100.0).exp().sum()
    debugger.stop()
    debugger.step()
    said = capfd.readouterr().err
    assert "overflow_check.overflow_nums has no effect" in said
    assert "aten::exp" in said
    (verdict,) = stored("out/opjudge_rank0.db")["verdicts"]
    assert (verdict["op"], verdict["overflow"]) == ("aten::exp", "out_of_range")


def test_a_judge_records():
    with opjudge.Judge(record="calls") as judge:
        with judge.capture():
            torch.ones(3).sin()
        with pytest.raises(opjudge.Error, match="opjudge submit"):
            judge.verdicts()
    assert "2 passed" in harness.opjudge("submit", "calls").stderr


def test_seed_all_seeds_every_generator():
    draws = []
    for seed in (5, 5, 6):
        seed_all(seed)
        draws.append((random.random(), torch.rand(1).item()))
    assert draws[0] == draws[1]
    assert not set(draws[1]) & set(draws[2])


def cure_in(message):
    return shlex.split(re.search(r"`(opjudge certs init [^`]*)`", message)[1])


@pytest.mark.parametrize("settings", [{}, {"tls_path": "no such; folder"}, {"tls_path": "."}])
def test_the_command_in_the_message_makes_good_certificates(settings):
    done = harness.opjudge("run_ut", "-config", sample("online_tcp_server", port=0, **settings))
    assert done.returncode == 2
    with pytest.raises(opjudge.Error) as refusal:
        PrecisionDebugger(sample("online_tcp_client", **settings))
    cure = cure_in(done.stderr)
    assert cure == cure_in(str(refusal.value))
    subprocess.run(cure, check=True)
    assert settings_of(sample("online_tcp_client", tls_path=cure[3])).returncode == 0
    with checker(sample("online_tcp_server", port=0, tls_path=cure[3])) as (process, _):
        process.send_signal(signal.SIGINT)
        status, said = finish(process)
    assert (status, os.listdir("csv")) == (2, [])
    assert "nothing was checked" in said


def test_certificates_that_prove_too_little_are_refused(tls):
    shutil.copytree(tls, "tls")
    # msprobe's recipe marks the client's certificate as a server's.
    shutil.copy("tls/server.crt", "tls/client.crt")
    assert cure_in(settings_of(sample("online_tls_client", tls_path="tls")).stderr)

    def refusal(**settings):
        server = sample("online_tls_server", port=0, tls_path="tls", **settings)
        return harness.opjudge("run_ut", "-config", server).stderr

    assert cure_in(refusal(host="127.0.0.2"))[-2:] == ["--host", "127.0.0.2"]
    Path("tls/crl.pem").touch()
    assert "ln -s crl.pem tls/ca.crl" in refusal()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('{"task": "tensor",\n"step": [0,]}', "line 2 is not JSON"),
        ("[" * 100_000, "line 1 is not JSON"),
        ("[]", "no JSON object"),
        ('{"step": [], "step": [1]}', "step is given twice"),
        ({"task": "grad_probe"}, 'task cannot be "grad_probe"; give "statistics" or'),
        ({"task": "run_ut"}, "give this file to `opjudge run_ut -config`"),
        ({"level": "L0"}, 'level cannot be "L0"'),
        ({"step": ["3-1"]}, "step has a wrong value"),
        ({"rank": 0}, "rank cannot be 0; give a list"),
        ({"statistics": {"scope": ["Torch.mm.0.forward"]}}, "a first and a last"),
        ({"statistics": {"list": ["conv9d"]}}, "'conv9d' in list matches no API"),
        ({"statistics": {"data_mode": ["all", "input"]}}, '"all" alone'),
        ({"statistics": {"online_run_ut": "true"}}, "true or false"),
        ({"statistics": {"online_run_ut": True}}, "statistics.host is missing"),
        ({"statistics": {"online_run_ut": True, "nfs_path": "gone"}}, "create or mount"),
        ({"task": "\x1b[2J"}, "[2J"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_configuration_gets_one_line(config, words):
    Path("c.json").write_text(config if isinstance(config, str) else json.dumps(config))
    with pytest.raises(opjudge.Error, match=re.escape(words)) as refusal:
        PrecisionDebugger("c.json")
    assert str(refusal.value).isprintable()
    assert "; " in str(refusal.value)


def test_keys_without_an_effect_are_named():
    config = {"seed": 7, "stpe": [0], "statistics": {"summary_mode": "md5", "lsit": []}}
    done = settings_of(write("c.json", config | {"tensor": {"list": []}}))
    named = [line.split()[2] for line in done.stderr.splitlines()]
    assert sorted(named) == ["seed", "statistics.lsit", "statistics.summary_mode", "stpe", "task"]
    assert done.returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_trip_through_windows_changes_nothing(encoding):
    text = (SAMPLES / "dump_tensor.json").read_text().replace("./out", "./输出")
    Path("clean.json").write_text(text, encoding="utf-8")
    Path("saved.json").write_text(f"{text}\n\n", encoding=encoding, newline="\r\n")
    clean, saved = settings_of("clean.json"), settings_of("saved.json")
    assert json.loads(clean.stdout)["dump_path"].endswith("输出")
    assert (saved.stdout, saved.stderr) == (clean.stdout, "")


def test_a_damaged_configuration_works_or_gets_one_line():
    chance = random.Random(0)
    samples = [path.read_bytes() for path in sorted(SAMPLES.glob("dump_*.json"))]
    for _ in range(60):
        text = bytearray(chance.choice(samples))
        text[chance.randrange(len(text))] = chance.choice(b'\0\xff"[]{},:-09 \n')
        Path("c.json").write_bytes(text)
        done = settings_of("c.json")
        assert done.returncode == 0 or (done.returncode, done.stderr.count("\n")) == (2, 1)
