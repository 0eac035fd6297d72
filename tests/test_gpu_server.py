"""`serve --device cuda`, with a worker that has the simulated accelerator in CUDA's place."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import harness
import opjudge
from test_sandbox import attempt, build_probe

aten = torch.ops.aten
TESTS = Path(__file__).parent
BUILT = TESTS.parent / "bazel-bin"
KIB = 1024


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    for place, file in [
        ("bin", shutil.which("opjudge")),
        ("bin", BUILT / "tests/simulator/opjudge-worker"),
        ("lib", BUILT / "tests/simulator/libsimulator.so"),
        ("lib", BUILT / "server/standards/libopjudge_host_kernels.so"),
    ]:
        (folder / place).mkdir(exist_ok=True)
        shutil.copy(file, folder / place)
    return folder


def on_path(package):
    return f"{package / 'bin'}{os.pathsep}{os.environ['PATH']}"


@contextlib.contextmanager
def gpu_server(package, tls, *flags, db="results.db", **habits):
    with contextlib.ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", on_path(package))
            for name, value in habits.items():
                patch.setenv(f"CUDA_SIMULATED_{name.upper()}", str(value))
            server = stack.enter_context(harness.serve(tls, db, "--device=cuda", *flags))
        yield server


@pytest.fixture(scope="module")
def lab(package, tls, tmp_path_factory):
    db = tmp_path_factory.mktemp("lab") / "results.db"
    flags = ["--gpu-min-size=1KiB", "--plugin", build_probe(tmp_path_factory.getbasetemp())]
    with gpu_server(package, tls, *flags, db=db, lacks="aten::erf") as server:
        yield server


@pytest.fixture
def client(lab):
    with opjudge.Judge(lab.address, lab.tls) as connected:
        yield connected


def count(server, name="gpu calls"):
    status = harness.opjudge("status", *server.flags).stdout
    return int(re.search(rf"(?m)^{name} +(\S+)$", status)[1].replace(",", ""))


def passes_on_gpu(server, judge, op, *args, checked=False):
    """Whether the GPU passes the second of two such calls. Both must pass."""
    result = op(*args)
    for _ in range(2):
        before = count(server)
        if checked:
            judge.check(op, args, {}, result)
        else:
            with judge.capture():
                op(*args)
        assert judge.verdicts()[-1].status == "pass"
    return count(server) > before


def draw(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def test_a_recording_gets_the_cpu_servers_verdicts(lab, server):
    command = harness.program("for_gpu_server.py")
    recorded = harness.opjudge("run", "--record=calls", "--include-cpu", "--", *command)
    assert recorded.returncode == 0, recorded.stderr
    before = count(lab), count(lab, "worker restarts")
    found = []
    for judge in (server, lab):
        assert harness.opjudge("submit", "calls", "--json=lines", *judge.flags).returncode == 1
        found.append({v["id"]: v for v in map(json.loads, Path("lines").read_text().splitlines())})
    expected, got = found
    assert expected.keys() == got.keys()
    for call, verdict in expected.items():
        if verdict["status"] == "pass":
            assert got[call]["status"] == "pass", got[call]
            layouts = [
                [(o["dtype"], o["shape"], sorted(o["metrics"])) for o in v["outputs"]]
                for v in (verdict, got[call])
            ]
            assert layouts[0] == layouts[1], verdict
        else:
            assert got[call] == verdict
    failed = {v["op"] for v in got.values() if v["status"] == "fail"}
    assert failed == {"aten::tanh", "aten::mm", "aten::mul.Tensor"}
    assert count(lab) - before[0] > len(got) / 5
    assert count(lab, "worker restarts") == before[1]


def test_what_goes_to_the_gpu(lab, client):
    x = draw(64, 64)
    half = x.bfloat16()

    def on_gpu(*call, **how):
        return passes_on_gpu(lab, client, *call, **how)

    assert on_gpu(aten.mm.default, half, half.t())
    assert on_gpu(aten.mul.Tensor, x, x[0].expand(64, 64))
    assert on_gpu(aten.cat.default, [x, x[:0], x[::2]])
    assert on_gpu(aten.full.default, [64, 64], 0.1)
    assert on_gpu(aten.sort.default, x)
    assert on_gpu(aten.tanh.default, x, checked=True)
    # More than all staging buffers hold.
    assert on_gpu(aten.neg.default, torch.arange(17 << 20, dtype=torch.int32))

    assert not on_gpu(aten.tanh.default, draw(8))
    assert not on_gpu(aten.erf.default, x)
    assert not on_gpu(aten.rand_like.default, x)
    assert not on_gpu(aten.linalg_qr.default, x)
    # These may have come from a GPU, and have no replay but in their own precision.
    assert not on_gpu(aten.mul.Tensor, x, x, checked=True)
    assert not on_gpu(aten.tanh.default, x.double(), checked=True)


def test_the_fixed_standards_stay_on_the_cpu(lab):
    with opjudge.Judge(lab.address, lab.tls, standard="msprobe") as judge:
        assert not passes_on_gpu(lab, judge, aten.tanh.default, draw(64, 64))


def test_large_attention_goes_by_heads(lab, client):
    q = draw(64, 4, 32, 256, dtype=torch.bfloat16)
    out = torch.nn.functional.scaled_dot_product_attention(q, q, q)
    wrong = out.clone()
    wrong[-1, -1] *= 1.25
    before = count(lab)
    verdicts = [
        client.check(
            "aten::_scaled_dot_product_efficient_attention",
            (q, q, q, None, False),
            {},
            (result, None, None, None),
        )
        for result in (out, out, wrong)
    ]
    assert [verdict.status for verdict in verdicts] == ["pass", "pass", "fail"]
    assert "slice of query heads 2 to 3" in verdicts[2].reason
    assert count(lab) == before + 1


def test_a_fault_that_the_gpu_shares_with_the_client_is_found(package, tls):
    with gpu_server(package, tls, "--gpu-min-size=0", fault="aten::mul") as server:
        run = harness.run(harness.program("for_gpu_server.py"), *server.flags)
    products = [v["status"] for v in run.verdicts if v["op"] == "aten::mul.Tensor"]
    assert "pass" in products
    assert products[-1] == "fail"


def test_what_does_not_fit_goes_to_the_cpu_and_the_cache_makes_room(package, tls):
    with (
        gpu_server(package, tls, "--gpu-min-size=0", bytes=1024 * KIB) as server,
        opjudge.Judge(server.address, tls) as judge,
    ):

        def on_gpu(*call):
            return passes_on_gpu(server, judge, *call)

        # The blobs, and then the replay alone.
        assert not on_gpu(aten.tanh.default, draw(64 * KIB))
        assert not on_gpu(aten.sum.default, draw(1).expand(256 * KIB))
        # Far more than the memory in all.
        before = count(server)
        tensors = [draw(16 * KIB, seed=seed % 13) for seed in range(40)]
        with judge.capture():
            for x in tensors:
                x.tanh()
        judge.wait()
        assert count(server) == before + len(tensors)
        # It fits once the cached blobs have gone.
        assert on_gpu(aten.sum.default, draw(1).expand(110 * KIB))
        assert count(server, "worker restarts") == 0


def run_checks(package, *arguments):
    command = [sys.executable, TESTS / "evaluate" / "gpu.py", *arguments]
    environment = os.environ | {"PATH": on_path(package)}
    return subprocess.run(
        command,
        env=environment,
        capture_output=True,
        text=True,
        timeout=harness.TIME_LIMIT,
        check=False,
    )


def test_an_assertion_on_the_gpu_costs_one_restart_and_no_verdict(package):
    done = run_checks(package, "assertion")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "all passed"), done


def test_the_worker_reads_only_libraries_and_changes_no_file(lab, client, package, tmp_path):
    process = Path(f"/proc/{lab.process.pid}")
    for path in (
        lab.tls / "server.key",
        lab.tls,
        lab.db,
        process / "mem",
        process / "environ",
        process / "cmdline",
        process / "fd/2",
    ):
        assert attempt(client, "read", path) == "EACCES", path
    assert attempt(client, "old thread", lab.tls / "server.key") == "EACCES"
    kept = tmp_path / "kept"
    kept.write_text("as it was")
    for action in ("write", "truncate", "remove", "chmod"):
        assert attempt(client, action, kept) in ("EACCES", "EPERM"), action
    assert attempt(client, "create", tmp_path / "new") == "EACCES"
    assert attempt(client, "write", package / "lib/libsimulator.so") == "EACCES"
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "as it was")
    assert attempt(client, "load") == "EPERM EPERM EACCES"


def test_the_worker_cannot_write_to_the_tensors(client):
    assert attempt(client, "unprotect") == "EACCES"
    held = Path("/proc", attempt(client, "pid"), "fd").iterdir()
    memories = [link.name for link in held if "memfd:opjudge" in str(link.readlink())]
    assert {attempt(client, "write", f"/proc/self/fd/{name}") for name in memories} == {"EACCES"}


def test_the_worker_reaches_no_network_and_no_process(lab, client):
    assert {attempt(client, "socket", int(family)) for family in socket.AddressFamily} == {"EPERM"}
    assert attempt(client, "ring") == "ENOSYS"
    for action in ("kill", "tgkill", "fcntl", "ioctl", "trace", "peek", "pidfd", "fork", "outlive"):
        assert attempt(client, action, lab.process.pid) in ("EPERM", "ENOSYS"), action
    assert attempt(client, "run", "/bin/true") == "EPERM"
    with socket.socket(socket.AF_UNIX) as peer:
        peer.bind("peer")
        peer.listen()
        assert attempt(client, "connect", f"/proc/{os.getpid()}/cwd/peer") == "ENOENT"
    status = Path("/proc", attempt(client, "pid"), "status").read_text()
    assert int(re.search(r"CapPrm:\s+(\w+)", status)[1], 16) & ~0b100 == 0


def test_the_worker_has_what_a_driver_needs(client):
    worker = attempt(client, "pid")
    for path in (
        Path(sys.prefix) / "lib/libsqlite3.so",
        "/proc/sys/vm/mmap_min_addr",
        "/proc/self/maps",
        "/sys/devices/system/cpu/online",
    ):
        assert attempt(client, "read", path) == "done", path
    assert attempt(client, "write", f"/proc/self/task/{worker}/comm") == "done"
    assert attempt(client, "drive") == "done"


def refusal(tls, *flags, **options):
    done = harness.opjudge("serve", "--listen=localhost:0", "--tls", tls, *flags, **options)
    assert (done.returncode, len(done.stderr.splitlines()), Path("opjudge.db").exists()) == (
        2,
        1,
        False,
    ), done
    return done.stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--device", "cuda:0", "cuda:2"], "there is no cuda:2, as the last GPU is cuda:0;"),
        (["--device", "cpu", "cuda"], "'cpu' names no GPU;"),
        (["--device=cuda:-1"], "'cuda:-1' names no GPU;"),
        (["--device=npu"], "'npu' names no GPU;"),
        (["--device=cuda", "--workers=2"], "leave out --workers"),
    ],
)
def test_a_wrong_choice_of_devices_is_refused(package, tls, flags, said):
    assert said in refusal(tls, *flags, env=os.environ | {"PATH": on_path(package)})


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="this libtorch has CUDA")
def test_a_libtorch_without_cuda_is_refused(tls):
    assert "libtorch lacks CUDA; build with OPJUDGE_TORCH=cuda" in refusal(tls, "--device=cuda")


THREE_GPUS = """
import os, sys
greeting = b"3" if sys.argv[1] == "count-gpus" else b""
os.write(3, len(greeting).to_bytes(4, sys.byteorder) + greeting)
os.read(3, 1)
"""


@pytest.mark.parametrize(
    ("names", "gpus"), [(["cuda"], "012"), (["cuda:2", "cuda:0", "cuda:2"], "02")]
)
def test_each_chosen_gpu_has_one_worker(tls, tmp_path, monkeypatch, names, gpus):
    worker = tmp_path / "bin/opjudge-worker"
    worker.parent.mkdir()
    shutil.copy(shutil.which("opjudge"), worker.parent)
    worker.write_text(f"#!{sys.executable}{THREE_GPUS}")
    worker.chmod(0o755)
    monkeypatch.setenv("PATH", on_path(tmp_path))
    with harness.serve(tls, "results.db", "--device", *names) as server:
        workers = harness.children(server.process.pid)
        commands = [Path(f"/proc/{pid}/cmdline").read_text().split("\0") for pid in workers]
    assert sorted(command[5] for command in commands) == list(gpus)
