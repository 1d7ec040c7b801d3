"""`stats`, `get`, `delete` and `analyze`."""

from indexer.cli import output, views
from indexer.cli.call import Call
from indexer.cli.options import SCORING
from indexer.cli.spec import Commands, Option
from indexer.errors import DocumentNotFoundError


def register(commands: Commands) -> None:
    commands.add(
        "stats",
        stats,
        "show N, the total length, and the df and IDF of terms",
        Option("terms", "words to look up", metavar="TERM", repeat=True, required=False, dashes=True),
        SCORING,
        section="Search",
        one_shot=True,
    )
    commands.add(
        "get", get, "show a stored document", Option("id", "its id", dashes=True), section="Search", one_shot=True
    )
    commands.add(
        "analyze",
        analyze,
        "show the terms of a text",
        Option("text", "any text", repeat=True, dashes=True),
        Option("--as-query", "as it would be searched, not as it would be indexed", kind=bool),
        section="Search",
        details="The index's settings apply, or the defaults if it does not exist.",
        one_shot=True,
    )
    commands.add(
        "delete",
        delete,
        "remove documents",
        Option("ids", "their ids", metavar="ID", repeat=True),
        section="Write",
    )


def stats(call: Call) -> None:
    with call.open() as index:
        result = index.stats(call.args.terms, scoring=call.args.scoring)

    def for_people() -> None:
        output.fields({"documents": result.documents, "tokens": result.tokens, "scoring": result.scoring})
        if result.terms:
            output.line()
            output.table(("term", "df", "IDF"), [(term, each.df, each.idf) for term, each in result.terms.items()])

    call.show(result, for_people)


def get(call: Call) -> None:
    with call.open() as index:
        document = index.get(call.args.id)
    if document is None:
        raise DocumentNotFoundError(f"Index {index.name!r} has no document with the id {call.args.id!r}.")
    call.show(document, lambda: views.document(document))


def analyze(call: Call) -> None:
    with call.open() as index:
        terms = index.analyze(" ".join(call.args.text), as_query=call.args.as_query)
    call.show({"terms": terms}, lambda: output.line(" ".join(terms)))


def delete(call: Call) -> None:
    with call.open() as index:
        result = index.delete(call.args.ids)
    missing = f", {result.missing:,} not there to delete" if result.missing else ""
    stale = f", {result.stale:,} outranked by a stored version" if result.stale else ""
    call.show(result, lambda: output.line(f"{result.deleted:,} deleted{missing}{stale}."))
