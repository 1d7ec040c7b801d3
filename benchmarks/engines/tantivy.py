"""Tantivy in process, with positions. Ids come from a numeric fast field, which is its quickest way."""

from collections.abc import Sequence
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from benchmarks.corpus import Document
from benchmarks.engines import terms

_HEAP_BYTES = 512_000_000


class Tantivy:
    def __init__(self, folder: Path, chinese: bool = False) -> None:
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("id", stored=True, tokenizer_name="raw", index_option="basic")
        builder.add_text_field("text", stored=True, tokenizer_name="han" if chinese else "default")
        builder.add_text_field("tag", tokenizer_name="raw", index_option="basic")
        builder.add_integer_field("number", fast=True)
        builder.add_integer_field("bucket", fast=True, indexed=True)
        folder.mkdir(parents=True)
        self._folder, self._chinese, self._schema = folder, chinese, builder.build()
        self._index = tantivy.Index(self._schema, path=str(folder))
        han = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(1, 2)).filter(tantivy.Filter.lowercase())
        self._index.register_tokenizer("han", han.build())
        self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None
        self._searcher = self._index.searcher()

    def write(self, events: Sequence[Document]) -> None:
        writer = self._writer = self._writer or self._index.writer(_HEAP_BYTES)
        for event in events:
            writer.delete_documents_by_term("id", event["id"])
            if "text" in event:
                writer.add_document(tantivy.Document(number=int(event["id"]), **event))
        writer.commit()

    def finish(self) -> None:
        if self._writer is not None:
            self._writer.wait_merging_threads()
        self._writer = None
        self._index.reload()
        self._searcher = self._index.searcher()

    def search(self, query: str, k: int = 10, tag: str | None = None, below: int | None = None) -> Sequence[object]:
        schema = self._schema
        if self._chinese:
            parsed = Query.boolean_query([(Occur.Should, Query.term_query(schema, "text", t)) for t in terms(query)])
        else:
            parsed = self._index.parse_query(query, ["text"])
        if tag is not None or below is not None:
            only = (
                Query.term_query(schema, "tag", tag, "basic")
                if below is None
                else Query.range_query(schema, "bucket", tantivy.FieldType.Integer, 0, below, include_upper=False)
            )
            parsed = Query.boolean_query([(Occur.Must, parsed), (Occur.Must, Query.const_score_query(only, 0.0))])
        hits = self._searcher.search(parsed, k, count=False).hits
        return self._searcher.fast_field_values("number", [address for _, address in hits])

    def size_bytes(self) -> int:
        return sum(file.stat().st_size for file in self._folder.iterdir())
