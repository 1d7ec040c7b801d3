"""Checking what a caller hands to the toolkit."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from indexer import limits
from indexer.errors import DocumentNotFoundError, LimitError, UsageError
from indexer.event import id_bytes
from indexer.generation import Generation


class WordLists(NamedTuple):
    stop_words: tuple[str, ...]
    dictionary: tuple[str, ...]


class Sources(NamedTuple):
    """Stored documents if there are ids, and else the given texts."""

    ids: list[bytes]
    given: list[str]

    def read(self, generation: Generation) -> list[str]:
        if not self.ids:
            return self.given
        found = []
        for doc_id, document in zip(self.ids, generation.documents(self.ids), strict=True):
            if document is None:
                raise DocumentNotFoundError(
                    f"Index {generation.definition.name!r} has no document with the id {doc_id.decode()!r}. "
                    "For a text that is not stored, pass it as `text` (--text)."
                )
            found.append(text_of(generation, document))
        return found


def text_of(generation: Generation, document: dict[str, Any]) -> str:
    """No term spans a line break, so this has the terms and the length that the document was indexed with."""
    return "\n".join(generation.mapper.texts(document))


def require_one(first_name: str, first: object, second_name: str, second: object) -> None:
    if (first is None) == (second is None):
        raise UsageError(f"Give either {first_name} or {second_name}.")


def sources(ids: Iterable[str | int] | None, given: Iterable[str] | None) -> Sources:
    require_one("ids", ids, "texts", given)
    if given is not None:
        return Sources([], texts(given))
    return Sources([id_bytes(each) for each in _several("ids", ids)], [])


def texts(given: Iterable[str]) -> list[str]:
    listed = _strings("texts", given)
    for text in listed:
        if len(text) > limits.DOCUMENT_BYTES or len(text.encode(errors="replace")) > limits.DOCUMENT_BYTES:
            raise LimitError(f"A text may have {limits.DOCUMENT_BYTES // 2**20} MiB, as a document may. Split it.")
    return listed


def columns(vocabulary: Iterable[str]) -> dict[str, int]:
    terms = _strings("vocabulary", vocabulary)
    numbered = {term: column for column, term in enumerate(terms)}
    if len(numbered) < len(terms):
        raise UsageError("The vocabulary holds a term twice. List each term once.")
    return numbered


def word_lists(stop_words: Iterable[str], dictionary: Iterable[str]) -> WordLists:
    return WordLists(_words("stop_words", stop_words), _words("dictionary", dictionary))


def _words(name: str, given: Iterable[str]) -> tuple[str, ...]:
    words = _strings(name, [given] if isinstance(given, str) else given)
    if len(words) > limits.LISTED_WORDS or max(map(len, words), default=0) > limits.WORD_CHARACTERS:
        raise LimitError(
            f"{name} may have {limits.LISTED_WORDS:,} entries of at most {limits.WORD_CHARACTERS} characters each."
        )
    return tuple(words)


def _strings(name: str, given: Iterable[str]) -> list[str]:
    listed = _several(name, given)
    for item in listed:
        if not isinstance(item, str):
            raise UsageError(f"Each entry of {name} must be text, not {type(item).__name__}.")
    return listed


def _several(name: str, given: Any) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise UsageError(f"{name} takes several values. Put a single one in a list.")
    if getattr(given, "ndim", 1) != 1:  # iterating over a DataFrame gives its column names
        raise UsageError(f"{name} takes one column, not a table. Select the column.")
    return list(given)
