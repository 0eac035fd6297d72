"""assemble.py PREFIX OUT FILE...: packs the files of //:stage into a wheel, and prints its path."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import licences
import relocate

_HERE = Path(__file__).resolve().parent
_ROOT = _HERE.parents[1]

# PyTorch is no requirement: to meet it, pip would replace a vendor's build.
_METADATA = """\
Metadata-Version: 2.4
Name: opjudge
Version: {version}
Summary: Finds the PyTorch operator at fault when a model misbehaves on a new accelerator
Requires-Python: >=3.10
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Description-Content-Type: text/markdown
{licences}
{readme}"""

_WHEEL = """\
Wheel-Version: 1.0
Generator: opjudge
Root-Is-Purelib: false
Tag: cp310-abi3-{platform}
"""

_ENTRY_POINTS = """\
[console_scripts]
opjudge = _opjudge_command:main
"""

# For plugins: bench_function.h includes a header that PyTorch has had only since 2.10.
_VERSION_HEADER = "#include <torch/csrc/api/include/torch/version.h>\n"


def _copy_stage(files: list[str], tree: Path) -> None:
    for file in files:
        copy = tree / file.partition("/stage/")[2]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        if copy.parent.name == "bin":
            copy.chmod(0o755)
    shutil.copyfile(_HERE / "_opjudge_command.py", tree / "_opjudge_command.py")


def _describe(info: Path, version: str, platform: str) -> None:
    folder = info / "licenses"
    texts = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    (info / "METADATA").write_text(
        _METADATA.format(
            version=version,
            licences="".join(f"License-File: {text}\n" for text in texts),
            readme=(_ROOT / "README.md").read_text(),
        )
    )
    (info / "WHEEL").write_text(_WHEEL.format(platform=platform))
    (info / "entry_points.txt").write_text(_ENTRY_POINTS)


def assemble(prefix: Path, out: Path, files: list[str], tree: Path) -> Path:
    _copy_stage(files, tree)
    package = tree / "opjudge"
    torch = (package / "share/torch_version").read_text()
    if re.match(r"2\.[7-9]\.", torch):
        header = package / "include/torch/headeronly/version.h"
        header.parent.mkdir(parents=True)
        header.write_text(_VERSION_HEADER)
    (release,) = re.findall(r'kVersion\[\] = "(.*)"', (_ROOT / "common/version.h").read_text())
    version = f"{release}+torch{torch}"

    info = tree / f"opjudge-{version}.dist-info"
    licences.gather(relocate.relocate(package, prefix), prefix, info / "licenses")
    platform = relocate.platform_tag(package)
    _describe(info, version, platform)

    out.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "wheel", "pack", "--dest-dir", str(out), str(tree)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return out / f"opjudge-{version}-cp310-abi3-{platform}.whl"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(assemble(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:], Path(scratch)))
