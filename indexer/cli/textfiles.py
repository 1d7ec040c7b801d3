"""The files that options name: the config file, word lists, lists of queries, and destinations."""

import io
import re
import sys
from pathlib import Path

from indexer.cli.call import Call
from indexer.cli.spec import Option
from indexer.errors import LimitError, UsageError

MAX_BYTES = 64 * 2**20

_STOP_LIST = Option(
    "--stop-list", "words to leave out of the answer, or @english", metavar="FILE", repeat=True, shared=True
)
_DICTIONARY = Option("--dictionary", "Chinese words never to cut apart", metavar="FILE", repeat=True, shared=True)
WORD_LISTS = (_STOP_LIST, _DICTIONARY)
"""For `word_lists`."""
_SEPARATORS = re.compile(r'[\s,;"，、；\ufeff]+')


def read_text(path: str, flag: str, max_bytes: int = MAX_BYTES) -> str:
    """UTF-8 with any line ends and with or without a byte-order mark. `-` is standard input."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(max_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"{flag} {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise LimitError(f"{flag} {path}: the file is larger than {max_bytes >> 20} MiB. Split it.")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
    if "\0" in text or text.count("\ufffd") > data.count("\ufffd".encode()):
        raise UsageError(f"{flag} {path}: the file's encoding is not UTF-8. Save it as UTF-8.")
    return text


def read_lines(path: str, flag: str) -> list[str]:
    """The lines that are not blank, without the space around them."""
    return [stripped for line in read_text(path, flag).split("\n") if (stripped := line.strip())]


def check_destination(path: str, kind: str, *marks: bytes) -> None:
    """Only an earlier file of the same kind, known by `marks` near its start, may be overwritten."""
    if path in ("-", ""):
        raise UsageError(f"Give a file's name: {kind} is not written to a stream.")
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            start = file.read(128)
        if start and not all(mark in start for mark in marks):
            raise UsageError(f"{path} exists and is not {kind}. Choose another name, or remove it first.")


def word_lists(call: Call) -> dict[str, list[str]]:
    """The `stop_words` and `dictionary` arguments of the toolkit's methods."""
    stop_words: list[str] = []
    for path in call.args.stop_list:
        stop_words += [path] if path.startswith("@") else _words(path, _STOP_LIST.flag)
    # A line of a jieba dictionary goes on with a frequency and a part of speech, which are in ASCII.
    words = [word for path in call.args.dictionary for word in _words(path, _DICTIONARY.flag) if not word.isascii()]
    return {"stop_words": stop_words, "dictionary": words}


def _words(path: str, flag: str) -> list[str]:
    lines = [line for line in read_lines(path, flag) if not line.startswith("#")]
    return [word for line in lines for word in _SEPARATORS.split(line) if word]
