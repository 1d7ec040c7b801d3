"""Unpacking conda-forge's and Debian's packages into a folder, with their usual clients and no root."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path


class FetchError(RuntimeError):
    """One way of getting a package did not work."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Run a command and return what it printed."""
    program = Path(command[0]).name
    try:
        done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as error:
        raise FetchError(f"{program} cannot be run ({error.strerror})") from error
    if done.returncode:
        raise FetchError(f"{program} failed: {(done.stdout + done.stderr).strip()[-1500:]}")
    return done.stdout + done.stderr


def conda_install(spec: str, prefix: Path) -> None:
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client is None:
        raise FetchError("none of micromamba, mamba and conda is installed")
    run(client, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", spec)


def debian_unpack(packages: Iterable[str], root: Path) -> None:
    """Lay out the packages' files under `root` as they would be under `/`."""
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as downloads:
        run("apt-get", "download", *packages, cwd=Path(downloads))
        for archive in Path(downloads).glob("*.deb"):
            run("dpkg", "-x", archive, root)
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute() and not target.is_relative_to(root):
            link.unlink()
            link.symlink_to(root / target.relative_to("/"))


def debian_dependencies(package: str) -> set[str]:
    """The real (not virtual) packages that `package` needs, directly or not, and itself."""
    listing = run("apt-cache", "depends", "--recurse", "--important", package)
    return {line for line in listing.splitlines() if line[:1].isalnum()}
