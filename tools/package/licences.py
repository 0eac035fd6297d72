"""Gathers the licences of the conda packages that a wheel has parts of."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

# Compiled into our own files, or shipped as data.
_BUILT_IN = {
    "cli11",
    "inja",
    "libtorch",
    "nlohmann_json",
    "plotly",
    "rapidjson",
    "xxhash",
}


def gather(libraries: Iterable[Path], prefix: Path, folder: Path) -> None:
    carried = {str(library.resolve().relative_to(prefix.resolve())) for library in libraries}
    folder.mkdir(parents=True)
    index = ["This wheel holds parts of these conda-forge packages, whose recipes name the source."]
    for file in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(file.read_bytes())
        if record["name"] not in _BUILT_IN and carried.isdisjoint(record["files"]):
            continue
        index.append("{name} {version} {build}: {license}".format_map(record))
        texts = Path(record["extracted_package_dir"], "info/licenses")
        if not texts.parent.is_dir():
            raise SystemExit(f"dev: {texts.parent} is gone; delete {prefix} to install it anew")
        own = folder / record["name"]
        if texts.is_dir():
            shutil.copytree(texts, own)
        # GCC's libraries install theirs instead.
        for name in record["files"]:
            if name.startswith("share/licenses/"):
                own.mkdir(exist_ok=True)
                shutil.copy(prefix / name, own)
    (folder / "INDEX").write_text("\n".join(index) + "\n")
