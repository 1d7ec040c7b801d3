"""Where each server is installed in the checkout, and how it gets there."""

import fcntl
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deploy.servers.packages import FetchError, conda_install, debian_dependencies, debian_unpack, run

SERVERS_FOLDER = Path(__file__).resolve().parents[2] / ".servers"
_POM = Path(__file__).with_name("pom.xml")
_MINIMUM_JAVA = 17
_GET_CONDA = "install micromamba, mamba or conda"


class ServerMissingError(RuntimeError):
    """A server is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Recipe:
    title: str
    advice: str
    #: Tried in order. Each fills the folder that it is given, or raises FetchError.
    sources: tuple[Callable[[Path], None], ...]
    #: An install made under another revision is replaced.
    revision: str = "1"


def _write_launcher(prefix: Path, program: Path) -> None:
    """Give a program that lives elsewhere the place that conda-forge's would have."""
    libraries = ":".join(str(path) for path in prefix.glob("usr/lib/*-linux-*"))
    environment = f"export LD_LIBRARY_PATH={shlex.quote(libraries)}\n" if libraries else ""
    launcher = prefix / "bin" / program.name
    launcher.parent.mkdir(parents=True, exist_ok=True)
    launcher.write_text(f'#!/bin/sh\n{environment}exec {shlex.quote(str(program))} "$@"\n')
    launcher.chmod(0o755)


def _redis_recipe(title: str, family: str, conda_version: str, accepted_majors: range) -> Recipe:
    program = f"{family}-server"

    def adopt(prefix: Path, path: Path) -> None:
        _write_launcher(prefix, path)
        version = re.search(r"v=(\d+)\S*", run(prefix / "bin" / program, "--version"))
        if version is None or int(version[1]) not in accepted_majors:
            raise FetchError(f"{path} is not {title}")

    def from_debian(prefix: Path) -> None:
        debian_unpack([program, f"{family}-tools", "libatomic1", "libjemalloc2", "liblzf1"], prefix)
        adopt(prefix, prefix / "usr" / "bin" / program)

    def from_path(prefix: Path) -> None:
        found = shutil.which(program)
        if found is None:
            raise FetchError(f"{program} is not on PATH")
        adopt(prefix, Path(found))

    from_conda = partial(conda_install, program + conda_version)
    return Recipe(title, f"{_GET_CONDA}, or put {program} on PATH", (from_conda, from_debian, from_path))


def _maven_from_debian(prefix: Path) -> None:
    jars = {name for name in debian_dependencies("maven") if name.endswith("-java") and name[:3] == "lib"}
    debian_unpack(["maven", *jars], prefix)
    _write_launcher(prefix, prefix / "usr" / "share" / "maven" / "bin" / "mvn")


def _kafka_from_maven(prefix: Path) -> None:
    version = re.search(r'version "(\d+)', run("java", "-version"))
    if version is None or int(version[1]) < _MINIMUM_JAVA:
        raise FetchError(f"the java on PATH is older than {_MINIMUM_JAVA}")
    try:
        maven = shutil.which("mvn") or install("maven") / "bin" / "mvn"
    except ServerMissingError as error:
        raise FetchError(str(error)) from error
    run(maven, "-B", "-q", "-f", _POM, "dependency:copy-dependencies", f"-DoutputDirectory={prefix / 'libs'}")


RECIPES = {
    "redis": _redis_recipe("Redis", "redis", "=8", range(7, 100)),
    "redis7": _redis_recipe("Redis 7", "redis", "=7", range(7, 8)),
    "valkey": _redis_recipe("Valkey", "valkey", "", range(7, 100)),
    "kafka": Recipe(
        "Apache Kafka",
        f"install Java {_MINIMUM_JAVA} or newer and Maven (Debian: apt-get install default-jdk maven)",
        (_kafka_from_maven,),
        revision=_POM.read_text(encoding="utf-8"),
    ),
    "maven": Recipe("Maven", "put mvn on PATH", (partial(conda_install, "maven"), _maven_from_debian)),
    "opensearch": Recipe("OpenSearch", _GET_CONDA, (partial(conda_install, "opensearch=3"),)),
}


def _stamp(name: str) -> tuple[Path, str]:
    """The file that is written last, and its text. Installs hold absolute paths, so a moved one is stale."""
    prefix = SERVERS_FOLDER / name
    return prefix / ".installed", f"{prefix}\n{RECIPES[name].revision}"


def _is_installed(name: str) -> bool:
    file, text = _stamp(name)
    return file.exists() and file.read_text(encoding="utf-8") == text


def locate(name: str) -> Path:
    """The folder of an installed server. Never downloads."""
    if not _is_installed(name):
        recipe = RECIPES[name]
        raise ServerMissingError(
            f"{recipe.title} is not installed. Run `python -m deploy.servers.fetch {name}`; "
            f"if that cannot get it, {recipe.advice}."
        )
    return SERVERS_FOLDER / name


def install(name: str) -> Path:
    """The folder of a server, fetched first if it is missing. Safe to call from several processes."""
    SERVERS_FOLDER.mkdir(exist_ok=True)
    with (SERVERS_FOLDER / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_installed(name):
            _fetch(RECIPES[name], SERVERS_FOLDER / name)
            file, text = _stamp(name)
            file.write_text(text, encoding="utf-8")
    return SERVERS_FOLDER / name


def _fetch(recipe: Recipe, prefix: Path) -> None:
    print(f"Fetching {recipe.title} into {prefix}", file=sys.stderr)
    failures = ""
    for source in recipe.sources:
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            source(prefix)
        except FetchError as error:
            failures += f"\n  - {error}"
        else:
            return
    shutil.rmtree(prefix, ignore_errors=True)
    raise ServerMissingError(f"{recipe.title} could not be fetched:{failures}\nTo get it, {recipe.advice}.")
