"""The benchmark corpora: real text from Debian's packages, cached in `.bench`."""

import base64
import gzip
import os
import random
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import orjson

from deploy.servers.packages import debian_unpack

Document = dict[str, str | int]

FOLDER = Path(__file__).resolve().parents[1] / ".bench"
DATA = Path(os.environ.get("INDEXER_BENCH_DATA", FOLDER.parent.parent / "shared" / "data"))
"""Public collections that are not in the repository; docs/performance.md says where they come from."""

_DICTIONARIES = {"dict-gcide": "gcide", "dict-wn": "wn", "dict-foldoc": "foldoc"}
_HAN = re.compile("[\u4e00-\u9fff]")
_ROFF = re.compile(r"^[.'].*$|\\f[A-Z]|\\.", re.MULTILINE)


def _installed(package: str, path: str) -> Path:
    """The system's copy of a package's file or folder, else one unpacked here."""
    if (system := Path("/", path)).exists():
        return system
    if not (unpacked := FOLDER / "debian" / package / path).exists():
        debian_unpack([package], FOLDER / "debian" / package)
    return unpacked


def _unzip(file: Path) -> str:
    return gzip.decompress(file.read_bytes()).decode(errors="replace")


def _entries(package: str, name: str) -> list[str]:
    """A dictd file has no separators: its index gives each entry's start and size, in base 64."""
    data = gzip.decompress(_installed(package, f"usr/share/dictd/{name}.dict.dz").read_bytes())
    rows = [
        line.split(b"\t") for line in _installed(package, f"usr/share/dictd/{name}.index").read_bytes().splitlines()
    ]
    spans = {tuple(int.from_bytes(base64.b64decode(digits.rjust(8, b"A"))) for digits in row[1:3]) for row in rows}
    return [data[start : start + size].decode(errors="replace") for start, size in sorted(spans)]


def _paragraphs(text: str) -> Iterator[str]:
    return (" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text))


def _cached(name: str, make: Callable[[], Iterable[str]]) -> list[Document]:
    file = FOLDER / f"{name}.json"
    if not file.exists():
        texts = list(make())
        random.Random(0).shuffle(texts)
        FOLDER.mkdir(exist_ok=True)
        file.write_bytes(orjson.dumps(texts))
    return _numbered(orjson.loads(file.read_bytes()))


def _numbered(texts: Iterable[str], first: int = 0) -> list[Document]:
    return [{"id": str(number), "text": text} for number, text in enumerate(texts, first)]


def passages() -> list[Document]:
    """Every paragraph of eight words or more in three dictionaries and the Linux documentation."""

    def make() -> Iterator[str]:
        texts = [entry for package, name in _DICTIONARIES.items() for entry in _entries(package, name)]
        linux = _installed("linux-doc-6.1", "usr/share/doc/linux-doc-6.1/Documentation")
        texts += [_unzip(file) for file in sorted(linux.rglob("*.rst.gz")) if "translations" not in file.parts]
        return (paragraph for text in texts for paragraph in _paragraphs(text) if paragraph.count(" ") >= 7)

    return _cached("passages", make)


def long_documents() -> list[Document]:
    texts = [str(document["text"]) for document in passages()]
    return _numbered(" ".join(texts[start : start + 20]) for start in range(0, len(texts), 20))


def chinese() -> list[Document]:
    """Paragraphs of Debian's Chinese manual pages with ten Han characters or more, and DRCD's if present."""

    def make() -> Iterator[str]:
        root = FOLDER / "debian" / "manpages-zh"  # unpacked, since slim systems leave manual pages out
        debian_unpack(["manpages-zh"], root)
        for file in sorted(root.glob("usr/share/man/zh_*/man*/*.gz")):
            if not file.is_symlink():
                yield from (p for p in _paragraphs(_ROFF.sub("", _unzip(file))) if len(_HAN.findall(p)) >= 10)
        yield from (row["text"] for row in read_lines(DATA / "drcd-dev" / "docs.jsonl"))

    return _cached("chinese", make)


def tenfold() -> Iterator[list[Document]]:
    """The passages ten times, a copy at a time, each shuffled anew.

    In every copy but the first, a different tenth of the words of six letters or more gets the copy's own
    suffix. So no copy repeats another, and the vocabulary grows as it does in real text.
    """
    texts = [str(document["text"]) for document in passages()]
    for copy in range(10):
        rng, suffix = random.Random(copy), f"x{chr(96 + copy)}"
        letters = "".join(rng.sample("abcdefghiklmnoprstuw", 2))
        chosen = re.compile(rf"\b([a-z]{{2}}[{letters}][a-z]{{3,}})\b")
        varied = chosen.sub(rf"\1{suffix}", "\n".join(texts)).split("\n") if copy else texts
        yield _numbered(rng.sample(varied, len(varied)), copy * len(texts))


def changes(documents: list[Document], count: int, turn: int = 0) -> list[Document]:
    """A stream over loaded documents: 50% updates, 10% deletes, 40% new ones."""
    rng, events = random.Random(1 + turn), list[Document]()
    for number in range(count):
        kind, old_id, text = rng.random(), rng.choice(documents)["id"], rng.choice(documents)["text"]
        doc_id = old_id if kind < 0.6 else str(len(documents) + turn * count + number)
        events.append({"id": doc_id, "op": "delete"} if kind < 0.1 else {"id": doc_id, "text": text})
    return events


def read_lines(file: Path) -> list[dict[str, str]]:
    """Nothing if the file is absent."""
    return [orjson.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []
