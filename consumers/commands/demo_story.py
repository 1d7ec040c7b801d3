"""The demo as it is told in a terminal. Every figure is read back from an index."""

from collections.abc import Callable
from typing import Any

from consumers.commands import demo_texts
from consumers.commands.demo import throwaway
from consumers.commands.demo_texts import Document
from indexer.cli import Call, output, views
from indexer.cli.output import Styled
from indexer.index import Index
from indexer.results import as_json

_INDENT = "   "
_BATCH = 250
_QUERIES = {
    "relative url": "Scores are worked out when you ask, from the counters as they are then.",
    "乌龙茶": "A query in Simplified Chinese finds Traditional text, shown as it was written.",
}
_WATCHED_TERM, _WATCHED_ID, _KEYWORDS_ID = "颱風", "zh-1", "zh-7"
_REPORTS = 40


def tell(call: Call, store: str) -> None:
    story = _Story(silent=call.args.json)
    with throwaway(store) as index:
        with output.progress("Reading the standard library's docstrings"):
            english = demo_texts.docstrings()
        early, late = english[: len(english) * 2 // 3], english[len(english) * 2 // 3 :]
        result = {
            "stream": story.stream(index, early, demo_texts.chinese()),
            "moving_score": story.moving_score(index, late),
            "searches": story.searches(index),
            "keywords": story.keywords(index),
        }
    with throwaway(store) as index:
        result["worked_example"] = story.worked_example(index)
    call.show(result, _show_next_steps)


class _Story:
    def __init__(self, silent: bool) -> None:
        self._silent, self._chapters = silent, 0

    def stream(self, index: Index, english: list[Document], chinese: list[Document]) -> Any:
        documents = english + chinese
        with output.progress("Indexing") as update:
            for start in range(0, len(documents), _BATCH):
                index.upsert(documents[start : start + _BATCH])
                update(start + _BATCH, len(documents))
        stats = index.stats()
        self._chapter("Documents stream in")
        self._say(
            f"{len(english):,} docstrings from Python's standard library and {len(chinese)} Chinese texts make "
            f"{stats.documents:,} documents of {stats.tokens:,} tokens, in an index that is dropped afterwards."
        )
        return {"documents": stats.documents, "tokens": stats.tokens}

    def moving_score(self, index: Index, unrelated: list[Document]) -> Any:
        reports = demo_texts.typhoon_reports(_REPORTS)
        steps: dict[str, Callable[[], object]] = {
            "at first": lambda: None,
            f"{len(unrelated):,} more docstrings arrive": lambda: index.upsert(unrelated),
            f"{len(reports)} typhoon reports arrive": lambda: index.upsert(reports),
            "the reports are deleted": lambda: index.delete([each["id"] for each in reports]),
        }
        rows = []
        for event, act in steps.items():
            act()
            term = _explained(index, _WATCHED_TERM, _WATCHED_ID)
            rows.append({"event": event, "documents": term["documents"], **_pick(term, "df", "idf", "tf", "score")})
        self._chapter("A score moves, though its document never changes")
        self._say(f"The score of {_WATCHED_ID} for {_WATCHED_TERM} (typhoon) is TF × log10(N / df):")
        self._table(("", "N", "df", "IDF", "TF", "score"), rows)
        return {"id": _WATCHED_ID, "term": _WATCHED_TERM, "steps": rows}

    def searches(self, index: Index) -> Any:
        self._chapter("Search")
        answers = []
        for query, remark in _QUERIES.items():
            result = index.search(query, 2, highlight=True)
            answers.append({"query": query, "hits": as_json(result.hits)})
            if not self._silent:
                self._say(remark)
                output.line(_INDENT, Styled(f"$ indexer search {query} -k 2", "good"))
                views.hits(result, _INDENT)
                if len(answers) < len(_QUERIES):
                    output.line()
        return answers

    def keywords(self, index: Index) -> Any:
        result = index.keywords(_KEYWORDS_ID, k=3)
        self._chapter("The same counters pick out keywords")
        self._say((index.get(_KEYWORDS_ID) or {})["text"])
        self._say("Keywords: " + ", ".join(f"{each.term} {each.score:.3f}" for each in result.keywords))
        return as_json(result)

    def worked_example(self, index: Index) -> Any:
        index.upsert(demo_texts.worked_example())
        rows = [
            {"term": term, "id": name, **_pick(_explained(index, term, name), "n", "len", "tf", "df", "idf", "score")}
            for name in ("D1", "D2")
            for term in ("T1", "T2")
        ]
        best = {term: index.search(term, 1).hits[0].id for term in ("T1", "T2")}
        documents = index.stats().documents
        self._chapter(f"TF × IDF step by step, in a second index of {documents} documents")
        self._table(("term", "document", "n", "len", "TF", "df", "IDF", "TF×IDF"), rows)
        self._say(f"Searching T1 puts {best['T1']} first, and searching T2 puts {best['T2']} first.")
        return {"documents": documents, "rows": rows, "best": best}

    def _chapter(self, title: str) -> None:
        self._chapters += 1
        if not self._silent:
            if self._chapters > 1:
                output.line()
            output.line(Styled(f"{self._chapters}. {title}", "bold"))

    def _say(self, text: str) -> None:
        if not self._silent:
            output.hanging([_INDENT], [Styled(text, None)])

    def _table(self, headers: tuple[str, ...], rows: list[dict[str, Any]]) -> None:
        if not self._silent:
            output.table(headers, [list(row.values()) for row in rows], _INDENT)


def _explained(index: Index, term: str, doc_id: str) -> Any:
    hits = index.search(term, 100, explain=True).hits
    return next(as_json(hit.explain)[0] for hit in hits if hit.id == doc_id)


def _pick(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names}


def _show_next_steps() -> None:
    steps = {
        "indexer demo --serve": "the same in a browser, over a running stream",
        "indexer ingest FILE": "index your own JSON, CSV, xlsx or text files",
        "indexer consume --help": "follow a Kafka topic",
    }
    output.line()
    output.line(Styled("Next", "bold"))
    output.table((), [(Styled(command, "good"), purpose) for command, purpose in steps.items()], _INDENT)
