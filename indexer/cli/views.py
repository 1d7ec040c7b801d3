"""How results that several commands give are shown to people."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from indexer import logs
from indexer.cli import output
from indexer.cli.output import Styled

if TYPE_CHECKING:
    from indexer.results import Hit, SearchResult, WriteResult


def summary(written: "WriteResult") -> str:
    always = {"added": written.added, "replaced": written.replaced, "deleted": written.deleted}
    rare = {
        "not there to delete": written.missing,
        "stale": written.stale,
        "expired on arrival": written.expired,
        "rejected": written.rejected,
    }
    return ", ".join(f"{count:,} {name}" for name, count in (always | rare).items() if count or name in always)


def notes(texts: Iterable[str] | None) -> None:
    for text in dict.fromkeys(texts or ()):
        output.note(text)


def document(fields: dict[str, Any], indent: str = "") -> None:
    rows = []
    for name, value in fields.items():
        lines = value.splitlines() or [""] if isinstance(value, str) else [logs.printable_json(value)]
        rows += [(Styled("" if number else name, "dim"), line.expandtabs(4)) for number, line in enumerate(lines)]
    output.table((), rows, indent)


def hits(result: "SearchResult", indent: str = "") -> None:
    digits = len(str(len(result.hits)))
    for rank, hit in enumerate(result.hits, 1):
        marks = [hit.score, *filter(None, [hit.time])]
        after = [part for mark in marks for part in ("  ", mark)]
        whole = [Styled("  whole run", "good")] if hit.whole_run else []
        output.line(indent, Styled(f"{rank:{digits}}. ", "dim"), Styled(hit.id, "bold"), *after, *whole)
        _details(hit, indent + " " * (digits + 2))


def _details(hit: "Hit", indent: str) -> None:
    if hit.snippet and hit.snippet.text.strip():
        output.hanging([indent], [_piece(text, matched) for text, matched in hit.snippet.pieces()])
    if hit.document is not None:
        document(hit.document, indent)
    if hit.explain:
        rows = [(t.term, t.n, t.len, t.tf, t.df, t.documents, t.idf, t.score) for t in hit.explain]
        output.table(("term", "n", "len", "TF", "df", "N", "IDF", "TF×IDF"), rows, indent)


def _piece(text: str, matched: bool) -> Styled:
    text = re.sub(r"[ \t\r\n]+", " ", text)
    return Styled(text if output.is_colored() else f"[{text}]", "match") if matched else Styled(text, None)
