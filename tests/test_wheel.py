"""The wheel, installed by pip into an environment of its own, and run with no variables set."""

import json
import os
import platform
import re
import signal
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import torch

import harness

ROOT = Path(__file__).parents[1]
NEEDED = torch.__version__.partition("+")[0]
TOOLS = f"{sys.prefix}/bin/{platform.machine()}-conda-linux-gnu-"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    command = [ROOT / "dev", "package", "--out", tmp_path_factory.mktemp("dist")]
    return Path(subprocess.check_output(command, text=True).strip())


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    """A virtual environment, whose PyTorch lies elsewhere."""
    folder = tmp_path_factory.mktemp("wheel") / "it's a=venv"
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-Im", "pip", "--python", folder / "bin/python", "--quiet"]
    subprocess.run([*pip, "install", "--no-index", wheel], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "torch.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.fixture
def package(home):
    (folder,) = home.glob("lib/*/site-packages/opjudge")
    return folder


def start(home, program, *words, **variables):
    command = [home / "bin" / program, *map(str, words)]
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=harness.TIME_LIMIT
    )


def train(home, *flags):
    script = harness.PROGRAMS / "faulty_training.py"
    words = ["run", "--json", "verdicts.jsonl", *flags, "--", home / "bin/python", script]
    done = start(home, "opjudge", *words)
    assert done.returncode == 1, done.stderr
    verdicts = [json.loads(line) for line in Path("verdicts.jsonl").read_text().splitlines()]
    assert len(verdicts) > 100
    return [(v["op"], v["status"]) for v in verdicts if v["status"] != "pass"]


def libraries_of(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return set(map(Path, re.findall(r"(/.*\.so[.\d]*)$", maps, re.M)))


def test_it_finds_a_planted_fault(home):
    assert train(home) == [("aten::gelu", "fail")] * 2
    assert start(home, "opjudge", "report", "--format=html", "--out=page.html").stderr == ""
    assert "aten::gelu" in Path("page.html").read_text()


def test_it_serves_with_its_own_libraries_and_the_users_libtorch(home, package, tls):
    command = [home / "bin/opjudge", "serve", "--listen=localhost:0", "--workers=1", "--tls", tls]
    with subprocess.Popen(command, env={}, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "listening on" in line).split()[-1]
            own = libraries_of(server.pid)
            workers = libraries_of(harness.children(server.pid)[0])
            assert train(home, "--server", address, "--tls", tls) == [("aten::gelu", "fail")] * 2
        finally:
            server.kill()
    assert package / "lib/command/libstdc++.so.6" in own
    assert not [library for library in own if library.is_relative_to(sys.prefix)]
    assert package / "lib/worker/libseccomp.so.2" in workers
    assert Path(torch.__path__[0], "lib/libtorch_cpu.so").resolve() in workers
    assert not [library for library in workers if library.parent == package / "lib/command"]


def test_the_users_library_path_does_not_reach_the_command(home):
    Path("libssl.so.3").write_text("not a library")
    assert start(home, "opjudge", "--version", LD_LIBRARY_PATH=os.getcwd()).returncode == 0


def test_the_package_brings_no_library_into_the_users_process(home, package):
    code = """if True:
        import torch, opjudge
        with opjudge.Judge() as judge:
            with judge.capture():
                torch.ones(3) + 1
            assert {verdict.status for verdict in judge.verdicts()} == {"pass"}
        print(open("/proc/self/maps").read())
    """
    done = start(home, "python", "-c", code)
    assert done.returncode == 0, done.stderr
    assert set(re.findall(re.escape(f"{package}/") + "(.*)", done.stdout)) == {"_native.abi3.so"}


def test_the_command_leaves_signals_and_libraries_as_they_were(home):
    code = "grep SigIgn /proc/self/status; echo ${LD_LIBRARY_PATH-unset}"
    _, ignored, path = start(home, "opjudge", "run", "--", "/bin/sh", "-c", code).stdout.split()
    assert not int(ignored, 16) & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)
    assert path == "unset"


def test_msprobes_commands_need_no_python_on_path(home):
    tables = ROOT / "tests/fixtures/msprobe/csv/metrics_current"
    words = ["-npu", tables / "device.csv", "-gpu", tables / "peer.csv", "-o", "."]
    done = start(home, "opjudge", "api_precision_compare", *words, PATH="/nowhere")
    assert list(Path().glob("api_precision_compare_result_*.csv")), done.stderr


def test_nothing_names_the_build_machine(wheel):
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            for place in (Path(sys.prefix).parent, ROOT / "bazel-", ROOT / "client"):
                assert os.fsencode(place) not in content, name


def test_it_describes_itself(wheel, package):
    assert re.fullmatch(rf"opjudge-[\d.]+\+torch{NEEDED}-cp310-abi3-manylinux_2_.*", wheel.name)
    assert (package / "py.typed").exists()
    (licences,) = package.parent.glob("opjudge-*.dist-info/licenses")
    for name in ("libgrpc", "libseccomp", "libstdcxx", "openssl", "plotly"):
        assert list((licences / name).iterdir())


@pytest.mark.parametrize("file", ["_native.abi3.so", "bin/opjudge-worker", "lib/libopjudge.so"])
def test_what_links_libtorch_runs_on_the_libstdcxx_of_gcc_11(package, file):
    headers = subprocess.check_output([TOOLS + "objdump", "-p", package / file], text=True)
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", headers))) <= 29
    assert max(map(int, re.findall(r"CXXABI_1\.3\.(\d+)", headers))) <= 13


def fake_torch(version):
    """Its libraries have no symbol."""
    folder = Path("other/torch").absolute()
    (folder / "lib").mkdir(parents=True)
    code = "import ctypes\nfrom . import version\n"
    for name in ("libtorch_cpu.so", "libc10.so"):
        library = str(folder / "lib" / name)
        command = [TOOLS + "gcc", "-shared", f"-Wl,-soname,{name}", "-xc", os.devnull]
        subprocess.run([*command, "-o", library], check=True)
        code += f"ctypes.CDLL({library!r})\n"
    (folder / "__init__.py").write_text(code)
    (folder / "version.py").write_text(f"__version__ = {version!r}")
    return str(folder.parent)


@pytest.mark.parametrize(
    ("version", "cause"),
    [("2.7.1+cpu", f"needs PyTorch {NEEDED}, but .* has 2.7.1"), (NEEDED, "undefined symbol")],
    ids=["another version", "another build"],
)
@pytest.mark.parametrize("use", ["import", "run", "run remotely", "serve"])
def test_the_wrong_pytorch_is_named(home, tls, server, use, version, cause):
    program = ["--", home / "bin/python", "-c", "import torch"]
    status, words = {
        "import": (1, ["python", "-c", "import opjudge"]),
        "run": (2, ["opjudge", "run", *program]),
        "run remotely": (2, ["opjudge", "run", *server.flags, *program]),
        "serve": (2, ["opjudge", "serve", "--listen=localhost:0", "--tls", tls]),
    }[use]
    done = start(home, *words, PYTHONPATH=fake_torch(version))
    assert done.returncode == status, done.stderr
    assert re.search(rf"({cause}).*; .*\./dev package --python PATH$", done.stderr, re.M)


def test_a_missing_pytorch_is_named(home):
    done = start(home, "python", "-c", "import sys; sys.path.pop(); import opjudge")
    assert f"needs PyTorch {NEEDED}, but {home}/bin/python has none;" in done.stderr
