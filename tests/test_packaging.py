import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(wheel):
    sources = {
        path.relative_to(ROOT).as_posix()
        for package in ("indexer", "consumers")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == sources
    assert {"indexer/store/lua/commit.lua", "indexer/analysis/han_fold.txt", "indexer/server/page/index.html"} <= packed
    (entry_points,) = (wheel.read(name).decode() for name in wheel.namelist() if name.endswith("entry_points.txt"))
    assert "indexer = indexer.cli:main" in entry_points and "consumers.commands:register" in entry_points


def test_kernels_compile_once_when_the_install_is_read_only(wheel, tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    wheel.extractall(site)
    # Permissions do not stop root, but nobody can write into a __pycache__ that is a file.
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment |= {"PYTHONPATH": str(site), "HOME": str(home)}
    command = [sys.executable, "-m", "indexer", "analyze", "颱風 Warning"]
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True) for _ in range(2)
    )
    assert first.stdout == second.stdout == "台 台风 风 warning\n"
    assert "Compiling" in first.stderr and second.stderr == ""
