"""`keywords`, `similar`, `suggest`, `trending`, `vectors` and `export`."""

from typing import TYPE_CHECKING

from indexer.cli import output, views
from indexer.cli.call import Call
from indexer.cli.options import DOCUMENTS, FILTER, SCORING, SCORINGS, K
from indexer.cli.output import Styled
from indexer.cli.spec import Commands, Option
from indexer.cli.textfiles import WORD_LISTS, check_destination, read_lines, read_text, word_lists
from indexer.errors import UsageError

if TYPE_CHECKING:
    from indexer.toolkit.results import Keywords

_WEIGHTING = Option("--weighting", "formula (default: the index's scoring)", choices=(*SCORINGS, "sklearn"))
_TEXT = Option("--text", "any text, in place of a document; - is standard input", may_be_empty=True)
_TEXTS = Option("--texts", "one text a line; - is standard input", metavar="FILE")
_HEADING_CHARACTERS, _PREVIEW_CHARACTERS = 60, 100


def register(commands: Commands) -> None:
    commands.add(
        "keywords",
        keywords,
        "show the words of a document or text with the highest TF × IDF",
        Option("ids", "stored documents", metavar="ID", repeat=True, required=False),
        Option("--text", _TEXT.help, repeat=True, may_be_empty=True),
        _TEXTS,
        K,
        SCORING,
        *WORD_LISTS,
        section="TF-IDF",
        details='With several ids or texts, or with --texts, the JSON is {"results": [...]}.',
        examples=["indexer keywords a1 -k 5", "indexer keywords --text - --stop-list @english < essay.txt"],
    )
    commands.add(
        "similar",
        similar,
        "find the documents most like one, by cosine",
        Option("id", "a stored document", required=False),
        *(_TEXT, K, _WEIGHTING, FILTER, DOCUMENTS),
        section="TF-IDF",
        one_shot=True,
    )
    commands.add(
        "suggest",
        suggest,
        "complete a word, or offer near spellings",
        Option("prefix", "what has been typed", repeat=True, dashes=True),
        K,
        *WORD_LISTS,
        section="Search",
        one_shot=True,
    )
    _register_whole_index(commands)


def _register_whole_index(commands: Commands) -> None:
    commands.add(
        "trending",
        trending,
        "show the words whose share of recent documents rose most",
        Option("--window", "how far back recent reaches", metavar="TIME", default="15m"),
        Option("--at", "when the window ends, as ISO 8601 or an epoch number (default: now)", metavar="TIME"),
        *(K, FILTER, *WORD_LISTS),
        section="TF-IDF",
        examples=["indexer trending --window 1d --at 2027-01-15T00:00+08:00"],
        one_shot=True,
    )
    commands.add(
        "vectors",
        vectors,
        "weigh the terms of texts under the live IDF",
        Option("text", "each is one text", repeat=True, required=False, dashes=True),
        *(_TEXTS, _WEIGHTING),
        section="TF-IDF",
    )
    commands.add(
        "export",
        export,
        "write the document-term matrix with its vocabulary and ids",
        Option("file", "an .npz file, which scipy.sparse.load_npz opens"),
        _WEIGHTING,
        section="TF-IDF",
    )


def keywords(call: Call) -> None:
    args = call.args
    texts = [_text(each) for each in args.text] + (read_lines(args.texts, _TEXTS.flag) if args.texts else [])
    if bool(args.ids) == bool(args.text or args.texts):
        raise UsageError("Give either ids of documents, or texts with --text or --texts.")
    with call.open() as index:
        results = index.keywords_many(
            args.ids or None, texts=None if args.ids else texts, k=args.k, scoring=args.scoring, **word_lists(call)
        )
    if len(results) == 1 and not args.texts:
        call.show(results[0], lambda: _show_keywords(results[0]))
    elif args.json:
        output.json({"results": results})
    else:
        for source, result in zip(args.ids or texts, results, strict=True):
            _heading(source)
            _show_keywords(result, "  ")


def _show_keywords(result: "Keywords", indent: str = "") -> None:
    rows = [(each.term, each.score, each.n, each.tf, each.df, each.idf) for each in result.keywords]
    output.table(("keyword", "TF×IDF", "n", "TF", "df", "IDF"), rows, indent)


def similar(call: Call) -> None:
    from indexer.results import Snippet

    args = call.args
    if (args.id is None) == (args.text is None):
        raise UsageError("Give either the id of a document, or a text with --text.")
    text = None if args.text is None else _text(args.text)
    documents = args.documents or not args.json
    with call.open() as index:
        result = index.similar(
            args.id, text=text, k=args.k, weighting=args.weighting, filters=args.filters, documents=documents
        )
        if documents and not args.documents:  # people get how each one begins
            for hit in result.hits:
                start = " ".join(index.handle.current().mapper.texts(hit.document or {}))
                hit.snippet, hit.document = Snippet(_shortened(start, _PREVIEW_CHARACTERS), []), None
    views.notes(result.notes)
    call.show(result, lambda: views.hits(result) if result.hits else output.line(Styled("None is similar.", "dim")))


def suggest(call: Call) -> None:
    with call.open() as index:
        result = index.suggest(" ".join(call.args.prefix), call.args.k, **word_lists(call))
    rows = [(each.text, each.df, "near spelling" if each.edits else "") for each in result.suggestions]
    call.show(result, lambda: output.table(("suggestion", "df", ""), rows))


def trending(call: Call) -> None:
    args = call.args
    with call.open() as index:
        result = index.trending(args.window, args.at, args.k, filters=args.filters, **word_lists(call))
    views.notes(result.notes)

    def for_people() -> None:
        output.line(Styled(f"{result.start} to {result.end}", "dim"))
        headers = ("term", f"of {result.window_documents:,} in it", f"of {result.rest_documents:,} others", "G²")
        output.table(headers, [(each.term, each.window_df, each.rest_df, each.score) for each in result.terms])

    call.show(result, for_people)


def vectors(call: Call) -> None:
    args = call.args
    if not (args.text or args.texts):
        raise UsageError("Give texts, or a file of them with --texts.")
    texts = args.text + (read_lines(args.texts, _TEXTS.flag) if args.texts else [])
    with call.open() as index:
        result = index.vectors(texts, args.weighting).plain()

    def for_people() -> None:
        for text, weights in zip(texts, result.vectors, strict=True):
            _heading(text)
            output.table((), sorted(weights.items(), key=lambda item: -item[1]), "  ")

    call.show(result, for_people)


def export(call: Call) -> None:
    check_destination(call.args.file, "an export", b"PK", b".npy")  # a zip file of arrays
    with call.open() as index, output.progress("Exporting"):
        result = index.export(call.args.file, call.args.weighting)
    shape = f"{output.count(result.documents, 'document')} × {output.count(result.terms, 'term')}"
    call.show(result, lambda: output.line(f"Wrote {shape}, weighted by {result.weighting}, to {result.file}."))


def _text(given: str) -> str:
    return read_text("-", _TEXT.flag) if given == "-" else given


def _heading(text: str) -> None:
    output.line(Styled(_shortened(text, _HEADING_CHARACTERS), "bold"))


def _shortened(text: str, characters: int) -> str:
    return text[:characters] + "…" * (len(text) > characters)
