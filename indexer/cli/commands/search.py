"""`search`."""

import re
from typing import TYPE_CHECKING

from indexer.cli import output, views
from indexer.cli.call import Call
from indexer.cli.options import DOCUMENTS, FILTER, SCORING, K
from indexer.cli.output import Styled
from indexer.cli.spec import Commands, Option
from indexer.cli.textfiles import read_lines
from indexer.errors import UsageError

if TYPE_CHECKING:
    from indexer.query.request import SearchOptions
    from indexer.results import SearchResult


def _record(text: str) -> tuple[str, int]:
    if (parts := re.fullmatch(r"(.+/\d+)@(\d+)", text)) is None:
        raise ValueError(text)
    return parts[1], int(parts[2])


def _seconds(text: str) -> float:
    from indexer.times import duration_ms

    return float(text) if re.fullmatch(r"[\d.]+", text) else duration_ms(text) / 1000


def register(commands: Commands) -> None:
    commands.add(
        "search",
        search,
        "find the documents that score best for a query",
        Option(
            "query",
            'word, +required, -excluded, "a phrase", prefix*',
            repeat=True,
            required=False,
            dashes=True,
        ),
        K,
        SCORING,
        Option("--all", "require every word", kind=bool),
        Option("--plain", "read the query as words with no operators, and keep pure score order", kind=bool),
        FILTER,
        Option("--sort", "order of the hits", choices=("score", "newest"), default="score"),
        Option("--cursor", "go on after an earlier page; --count and --json give its cursor"),
        Option("--count", "count all matches", kind=bool),
        Option("--facet", "count the matches by this tag field", metavar="FIELD", dest="facets", repeat=True),
        Option("--facet-limit", "values to give for each facet", kind=int, default=100, metavar="N"),
        Option("--explain", "give n, len, TF, df, N and IDF for each term", kind=bool),
        DOCUMENTS,
        Option("--highlight", "give snippets (default: unless --json or --documents)", kind=bool),
        Option("--offsets", "say which Kafka offsets the answer reflects", kind=bool),
        Option(
            "--wait-for",
            "first wait until this Kafka record is indexed",
            metavar="TOPIC/PARTITION@OFFSET",
            kind=_record,
            repeat=True,
        ),
        Option("--timeout", "how long --wait-for waits", metavar="SECONDS", kind=_seconds, default=10),
        Option("--queries", "one query a line, all answered from one commit; - is standard input", metavar="FILE"),
        section="Search",
        details="Several words are one query. The shell removes quotes, so put a phrase in two kinds of them. "
        "Put -- before a query that looks like an option.",
        examples=[
            "indexer search 颱風 warning -k 3 --explain",
            "indexer search '\"green tea\"' -milk --scoring bm25",
            "indexer search --filter 'views>=10' --facet lang --sort newest",
        ],
        one_shot=True,
    )


def search(call: Call) -> None:
    args, options = call.args, _options(call)
    if args.queries and not args.query:
        _search_many(call, options)
        return
    if call.sources.get("queries") == "--queries":
        raise UsageError("Give either a query or --queries FILE, not both.")
    if not (args.query or args.filters or args.facets or args.sort == "newest"):
        raise UsageError("Give a query, or browse with --filter, --facet or --sort newest.")
    with call.open() as index:
        result = index.search(" ".join(args.query), args.k, **options)
    views.notes(result.notes)
    call.show(result, lambda: _show(result))
    if (args.count or args.cursor) and not args.json and (cursor := result.cursor) and result.total != len(result.hits):
        output.note(f"Next page: --cursor {cursor}")


def _search_many(call: Call, options: "SearchOptions") -> None:
    from indexer.results import as_json

    if call.args.cursor:
        raise UsageError("A cursor belongs to one query. Leave out --cursor or --queries.")
    queries = read_lines(call.args.queries, "--queries")
    with call.open() as index:
        results = index.search_many(queries, call.args.k, **options)
    views.notes(note for result in results for note in result.notes or ())
    answers = list(zip(queries, results, strict=True))
    if call.args.json:
        output.json({"results": [{"query": query, **as_json(result)} for query, result in answers]})
        return
    for query, result in answers:
        output.line(Styled(query, "bold"))
        _show(result, "  ")


def _options(call: Call) -> "SearchOptions":
    args = call.args
    return {
        "scoring": args.scoring,
        "plain": args.plain,
        "require_all": args.all,
        "filters": args.filters,
        "sort": args.sort,
        "cursor": args.cursor,
        "count": args.count,
        "facets": args.facets,
        "facet_limit": args.facet_limit,
        "documents": args.documents,
        "highlight": args.highlight if "highlight" in call.sources else not (args.json or args.documents),
        "explain": args.explain,
        "offsets": args.offsets,
        "wait_for": dict(sorted(args.wait_for)),  # of one partition's offsets, the highest
        "timeout_s": args.timeout,
    }


def _show(result: "SearchResult", indent: str = "") -> None:
    views.hits(result, indent)
    for name, counts in (result.facets or {}).items():
        output.line()
        output.table((name, "matches"), counts.items(), indent)
    if result.offsets is not None:
        output.line()
        output.table(("partition", "next offset"), result.offsets.items(), indent)
    among = f"among {output.count(result.documents, 'document')}"
    if result.total is not None:
        output.line(indent, Styled(f"{result.total:,} match{'' if result.total == 1 else 'es'} {among}.", "dim"))
    elif not result.hits and not result.facets:
        output.line(indent, Styled(f"No hits {among}.", "dim"))
