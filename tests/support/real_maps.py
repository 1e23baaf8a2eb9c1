"""The real maps that some tests need. Run this file to fetch OpenArena's from Debian, where apt exists."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(os.environ.get("VERIMOVE_DATA", "~/.cache/verimove/data")).expanduser()
PACKAGES = {
    "openarena-081-maps": "pak1-maps.pk3",
    "openarena-088-data": "pak6-patch088.pk3",
    "openarena-oacmp1": "z_oacmp-volume1-v3.pk3",
}


@functools.cache
def find(sha256, name):
    """The world with that hash anywhere under DATA. The test is skipped without it."""
    import pytest

    import verimove as vm

    files = [file for file in sorted(DATA.rglob("*")) if file.suffix in (".pk3", ".bsp")]
    for file in sorted(files, key=lambda file: file.stem != name):
        try:
            if world := vm.maps.find(file, sha256, name):
                return world
        except vm.BadInput:  # a pk3 of something else
            continue
    return pytest.skip(f"a real map is not in {DATA}")


def fetch(packages):
    with tempfile.TemporaryDirectory(dir=DATA.parent) as folder:
        # Private lists need no root, and leave the system's alone.
        (Path(folder) / "lists" / "partial").mkdir(parents=True)
        options = [
            f"-oDir::State::Lists={folder}/lists",
            f"-oDir::Cache={folder}",
            "-oAcquire::Retries=0",
            "-qq",
        ]
        run = functools.partial(subprocess.run, cwd=folder, capture_output=True, timeout=600)
        run(["apt-get", *options, "update"], check=False)
        for package in packages:
            run(["apt-get", *options, "download", package], check=True)
            run(["dpkg-deb", "-x", next(Path(folder).glob(f"{package}_*.deb")), "unpacked"], check=True)
            pk3 = next(Path(folder, "unpacked", "usr", "share").rglob(PACKAGES[package]))
            shutil.move(pk3, DATA / pk3.name)


if __name__ == "__main__":
    missing = [package for package, pk3 in PACKAGES.items() if not (DATA / pk3).exists()]
    if missing and shutil.which("apt-get"):
        print(f"Fetching {', '.join(missing)} into {DATA}", file=sys.stderr)
        try:
            DATA.mkdir(parents=True, exist_ok=True)
            fetch(missing)
        except (OSError, StopIteration, subprocess.SubprocessError):
            print("That failed, so the tests on real maps will be skipped and counted.", file=sys.stderr)
