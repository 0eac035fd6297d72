"""Check `opjudge serve --device cuda` on a host with a GPU. docs/gpu.md says how to run this."""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

import opjudge

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "bench"))

from compare import checking  # noqa: E402
from rates import judge_all  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

TARGET_SPEEDUP = 10
# The second is the first that a GPU may judge whole.
STEPS = 2


class Shortfall(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Shortfall(otherwise)


@dataclass(frozen=True)
class Server:
    address: str
    folder: Path

    def judge(self) -> opjudge.Judge:
        return opjudge.Judge(self.address, tls=self.folder)

    def ask(self, *words: str | Path) -> str:
        command = ["opjudge", *words, f"--server={self.address}", f"--tls={self.folder}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        # Status 1 says that a call has failed.
        require(done.returncode in (0, 1), done.stderr)
        return done.stdout

    def count(self, name: str) -> int:
        return int(re.findall(rf"(?m)^{name} +(\S+)$", self.ask("status"))[0].replace(",", ""))


@contextlib.contextmanager
def serve(*flags: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        log = Path(name) / "log"
        subprocess.run(["opjudge", "certs", "init", name], check=True, capture_output=True)
        command = ["opjudge", "serve", "--listen=localhost:0", f"--tls={name}", f"--db={name}/db"]
        with log.open("w") as file, subprocess.Popen([*command, *flags], stderr=file) as process:
            try:
                while not (ready := re.search(r"listening on (\S+)\n", log.read_text())):
                    require(process.poll() is None, log.read_text())
                    time.sleep(0.1)
                yield Server(ready[1], Path(name))
            finally:
                process.terminate()


def compare_servers(
    what: str, judge_on: Callable[[Server], list[tuple[str, str, str]]], *gpu_flags: str
) -> None:
    """`judge_on` gives each call's name, status and reason."""
    with serve() as server:
        expected = judge_on(server)
    with serve("--device=cuda", *gpu_flags) as server:
        found = judge_on(server)
        on_gpu, restarts = server.count("gpu calls"), server.count("worker restarts")
    differences = [f"{a} became {b}" for a, b in zip(expected, found, strict=True) if a != b]
    print(f"  {what}: {len(found)} calls, {on_gpu} passed by the GPU, {len(differences)} differ")
    require(not differences, "\n".join(differences))
    require(on_gpu > 0, "the GPU passed no call")
    require(restarts == 0, f"{restarts} workers died")


def check_kernels(_: argparse.Namespace) -> None:
    done = subprocess.run([ROOT / "dev", "cuda", "test"], check=False)
    require(done.returncode == 0, "the metrics kernel's own test failed")


def check_workloads(options: argparse.Namespace) -> None:
    for name in options.workloads:
        # Only a client on another kind of device gets baselines from the GPU.
        for device in sorted({options.client, "cpu"}):
            code = f"import torch, workloads\nstep = workloads.{name}(torch.device({device!r}), 1)"
            code += "\nstep()" * STEPS
            with tempfile.TemporaryDirectory() as folder:
                recording, lines = Path(folder) / "calls", Path(folder) / "verdicts"
                command = ["opjudge", "run", f"--record={recording}"]
                command += ["--include-cpu"] if device == "cpu" else []
                command += ["--", sys.executable, "-c"]
                subprocess.run([*command, code], cwd=ROOT / "tests" / "bench", check=True)

                def submit(
                    server: Server, recording: Path = recording, lines: Path = lines
                ) -> list[tuple[str, str, str]]:
                    server.ask("submit", recording, "--json", lines)
                    verdicts = map(json.loads, lines.read_text().splitlines())
                    return sorted(
                        (f"{v['id']} {v['op']}", v["status"], v["reason"]) for v in verdicts
                    )

                compare_servers(f"{name} on {device}", submit, "--gpu-min-size=0")


def check_labelled(options: argparse.Namespace) -> None:
    require(options.calls, "there are no calls; give --calls FOLDER, or leave this check out")

    def judge_folder(server: Server) -> list[tuple[str, str, str]]:
        # The healthy calls, twice over, let the GPU try the faulty ones.
        parts = ("healthy", "healthy", "faulty")
        with server.judge() as judge:
            calls = [call for part in parts for call in judge_all(judge, options.calls / part)]
        return [(call.name, call.status, call.reason) for call in calls]

    compare_servers(str(options.calls), judge_folder, "--gpu-min-size=0")


def train_fused_layers(device: str, dtype: torch.dtype) -> None:
    """On a GPU, most of these run operators that only a bench function can judge."""
    layers = nn.ModuleList(
        [
            nn.Conv2d(8, 16, 3),
            nn.BatchNorm2d(16),
            nn.RMSNorm(64),
            nn.LSTM(64, 64),
            nn.GRUCell(64, 64),
        ]
    ).to(device, dtype)
    convolution, batch_norm, rms_norm, lstm, cell = layers
    optimizer = torch.optim.AdamW(layers.parameters(), eps=1e-4, fused=True)
    x = rms_norm(batch_norm(convolution(torch.randn(2, 8, 34, 66).to(device, dtype))))
    x = F.scaled_dot_product_attention(x, x, x, is_causal=True)
    cell(lstm(x[0])[0][-1]).float().square().sum().backward()
    optimizer.step()


def check_bench_functions(options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    with serve("--device=cuda", "--gpu-min-size=0") as server, server.judge() as judge:
        with judge.capture():
            for dtype in [torch.float32, torch.bfloat16] * STEPS:
                train_fused_layers(options.client, dtype)
        verdicts = judge.verdicts()
        print(f"  {len(verdicts)} calls, {server.count('gpu calls')} passed by the GPU")
    others = {f"{v.op}: {v.status}: {v.reason}" for v in verdicts if v.status != "pass"}
    require(not others, "\n".join(sorted(others)))


def check_assertion(_: argparse.Namespace) -> None:
    """A class beyond the last trips an assertion in the kernel."""
    op = torch.ops.aten.nll_loss_forward.default
    scores, right = torch.randn(64, 8), torch.arange(64) % 8
    result = op(scores, right, None, 1, -100)
    with serve("--device=cuda:0", "--gpu-min-size=0") as server, server.judge() as judge:
        before, _, bad, _, after = (
            judge.check(op, (scores, labels, None, 1, -100), {}, result)
            for labels in (right, right, right + 8, right, right)
        )
        require(before.status == after.status == "pass", f"{before}\n{after}")
        require("out of bounds" in bad.reason, f"the CPU did not have the last word: {bad}")
        counts = server.count("worker restarts"), server.count("gpu calls")
    require(counts[0] == 1 and counts[1] >= 2, f"restarts and passes by the GPU are {counts}")


def seconds_per_step(step: Callable[[], None], wait: Callable[[], None]) -> float:
    step()
    wait()
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    wait()
    return (time.perf_counter() - start) / STEPS


def check_speed(options: argparse.Namespace) -> None:
    speedups = []
    for name in options.workloads:
        step = WORKLOADS[name](torch.device(options.client), options.scale)
        # Its comparisons wait for the device.
        with checking("inline") as wait:
            inline = seconds_per_step(step, wait)
        with serve("--device=cuda") as server, server.judge() as judge:
            with judge.capture():
                ours = seconds_per_step(step, judge.wait)
            statuses = {verdict.status for verdict in judge.verdicts()}
        require(statuses == {"pass"}, f"{name} has verdicts of {statuses}")
        speedups.append(inline / ours)
        print(f"  {name}: {ours:.3f} s a step, inline {inline:.3f} s, {speedups[-1]:.1f}x")
    mean = statistics.geometric_mean(speedups)
    print(f"  geometric mean: {mean:.1f}x")
    require(mean >= TARGET_SPEEDUP, f"the target is {TARGET_SPEEDUP}x")


CHECKS = {
    "kernels": check_kernels,
    "workloads": check_workloads,
    "labelled": check_labelled,
    "bench-functions": check_bench_functions,
    "assertion": check_assertion,
    "speed": check_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=CHECKS, help="default: all")
    parser.add_argument("--calls", type=Path, help="a folder of labelled calls, as for rates.py")
    parser.add_argument("--client", default="cuda", help="the device that trains")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--scale", type=int, default=8, help="multiplies the batch, for `speed`")
    options = parser.parse_args()
    failed = []
    for name in options.checks or CHECKS:
        print(name, flush=True)
        try:
            CHECKS[name](options)
        except Shortfall as shortfall:
            print(f"  FAILED: {shortfall}", flush=True)
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")
    print("all passed")


if __name__ == "__main__":
    main()
