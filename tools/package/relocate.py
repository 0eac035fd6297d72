"""Frees the built programs from the conda environment that they were linked in."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from elftools.elf.elffile import ELFFile

# A process that has libtorch in it must use the user's copy of these.
_WITH_PYTORCH = {"libc10.so", "libgcc_s.so.1", "libstdc++.so.6", "libtorch_cpu.so"}


def _patchelf(*words: str | Path) -> str:
    return subprocess.check_output([Path(sys.prefix, "bin/patchelf"), *words], text=True)


def _needs(file: Path, prefix: Path, left_out: set[str]) -> set[str]:
    """The environment's libraries that `file` loads, directly or not. glibc is not among them."""
    found: set[str] = set()
    pending = [file]
    while pending:
        for name in _patchelf("--print-needed", pending.pop()).split():
            if name not in found | left_out and (prefix / "lib" / name).exists():
                found.add(name)
                pending.append(prefix / "lib" / name)
    return found


def _detach(file: Path, prefix: Path, libraries: Path | None) -> None:
    subprocess.run([prefix / f"bin/{os.uname().machine}-conda-linux-gnu-strip", file], check=True)
    _patchelf("--remove-rpath", file)
    if libraries is not None:
        # Unlike a RUNPATH, an RPATH goes before the user's LD_LIBRARY_PATH.
        path = f"$ORIGIN/{os.path.relpath(libraries, file.parent)}"
        _patchelf("--force-rpath", "--set-rpath", path, file)
    # Libraries look for settings and modules under their prefix. Slashes make that the root, and
    # keep every offset in the file. nvcc notes its own environment, which lies beside this one.
    content = file.read_bytes()
    for name in map(os.fsencode, (prefix, prefix.parent)):
        content = content.replace(name, b"/" * len(name))
    file.write_bytes(content)


def _carry(program: Path, prefix: Path, folder: Path, left_out: set[str]) -> list[Path]:
    folder.mkdir(parents=True)
    libraries = [prefix / "lib" / name for name in sorted(_needs(program, prefix, left_out))]
    for library in libraries:
        _detach(Path(shutil.copy(library, folder)), prefix, folder)
    _detach(program, prefix, folder)
    return libraries


def relocate(package: Path, prefix: Path) -> list[Path]:
    """Gives each program a folder of libraries of its own, and returns their originals."""
    for library in list(package.rglob("*.so")):
        if needs := _needs(library, prefix, _WITH_PYTORCH):
            sys.exit(f"dev: {library.name} would bring {needs} into a process with PyTorch")
        _detach(library, prefix, None)
    return [
        *_carry(package / "bin/opjudge", prefix, package / "lib/command", set()),
        *_carry(package / "bin/opjudge-worker", prefix, package / "lib/worker", _WITH_PYTORCH),
    ]


def _version_needs(file: Path) -> Iterable[str]:
    with file.open("rb") as stream:
        for section in ELFFile(stream).iter_sections("SHT_GNU_verneed"):
            for _, versions in section.iter_versions():
                yield from (version.name for version in versions)


def platform_tag(package: Path) -> str:
    """Names the oldest glibc that loads every file."""
    glibc = max(
        int(need.split(".")[1])
        for file in [*package.glob("bin/*"), *package.rglob("*.so*")]
        for need in _version_needs(file)
        if need.startswith("GLIBC_2.")
    )
    return f"manylinux_2_{glibc}_{os.uname().machine}"
