"""A reference index made of dicts and loops. It shares no code with the product.

It does not fold Han characters, so give it text in one spelling.
"""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_LETTER = rf"[^\W\d_{_HAN}]"
_PIECE = re.compile(
    rf"(?P<run>[{_HAN}]+)"
    rf"|[a-z](?:\+\+|#(?!{_LETTER}))"
    rf"|(?:{_LETTER}(?:'(?={_LETTER}))?|\d(?:\.(?=\d))?)+"
)


def pieces(text):
    """Words, and runs of unspaced script, each with whether it is a run."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return [(match.group(), match.lastgroup == "run") for match in _PIECE.finditer(folded)]


def index_terms(text):
    terms = []
    for piece, is_run in pieces(text):
        terms += (
            [piece[i:j] for i in range(len(piece)) for j in (i + 1, i + 2) if j <= len(piece)] if is_run else [piece]
        )
    return terms


def query_terms(text):
    terms = []
    for piece, is_run in pieces(text):
        terms += [piece[i : i + 2] for i in range(len(piece) - 1)] if is_run and len(piece) > 1 else [piece]
    return terms


def holds_phrase(text, phrase):
    """Positions follow one another, and what is unspaced in the phrase is unspaced in the text."""

    def positions(source):
        return [
            (unit, i > 0) for piece, is_run in pieces(source) for i, unit in enumerate(piece if is_run else [piece])
        ]

    have, want = positions(text), positions(phrase)
    return any(
        all(a == b and (joined or not must_join) for (a, joined), (b, must_join) in zip(have[i:], want, strict=False))
        for i in range(len(have) - len(want) + 1)
    )


def idf(scoring, documents, df):
    if not documents:
        return 0.0
    if scoring == "bm25":
        return math.log(1 + (documents - df + 0.5) / (df + 0.5))
    if scoring == "tfidf-smooth":
        return max(0.0, math.log10(documents / (1 + df)))
    return math.log10(documents / df) if df else math.log10(documents)


def tf(scoring, n, length, average):
    if scoring == "bm25":
        return n / (n + 1.2 * (1 - 0.75 + 0.75 * length / average))
    return math.sqrt(n / length) if scoring == "tfidf-sqrt" else n / length


@dataclass
class Document:
    texts: list
    fields: dict
    counts: Counter
    length: int


@dataclass
class Oracle:
    documents: dict = field(default_factory=dict)

    def put(self, doc_id, text, **fields):
        texts = [text] if isinstance(text, str) else list(text or [])
        counts = Counter(term for each in texts for term in index_terms(each))
        length = sum(len(piece) if is_run else 1 for each in texts for piece, is_run in pieces(each))
        self.documents[str(doc_id)] = Document(texts, fields, counts, length)

    def delete(self, doc_id):
        self.documents.pop(str(doc_id), None)

    def apply(self, events):
        for event in events:
            if event.get("op") == "delete":
                self.delete(event["id"])
            else:
                self.put(event["id"], event["text"], **{k: v for k, v in event.items() if k not in ("id", "text")})
        return self

    @property
    def tokens(self):
        return sum(document.length for document in self.documents.values())

    def frequencies(self):
        return Counter(term for document in self.documents.values() for term in document.counts)

    def rank(self, clauses, scoring="tfidf", keep=None):
        """Every match as (id, score), best first.

        `clauses` is a plain query, or a list of (sign, text) with sign "", "+" or "-". A text that ends with
        "*" is a prefix. `keep` filters on a document's other fields.
        """
        clauses = [("", clauses.replace("*", " "))] if isinstance(clauses, str) else clauses
        terms = [t for sign, text in clauses if sign != "-" for t in ([text] if "*" in text else query_terms(text))]
        documents, average = len(self.documents), self.tokens / max(len(self.documents), 1)
        counts = {term: {i: _count(d, term) for i, d in self.documents.items()} for term in set(terms)}
        weights = {term: idf(scoring, documents, sum(map(bool, held.values()))) for term, held in counts.items()}
        needs_one = bool(terms) and not any(sign == "+" for sign, _ in clauses)
        hits = []
        for doc_id, document in self.documents.items():
            held = [(term, counts[term][doc_id]) for term in terms if counts[term][doc_id]]
            signs_hold = all(_holds(document, text) == (sign == "+") for sign, text in clauses if sign)
            if signs_hold and (held or not needs_one) and (keep is None or keep(document.fields)):
                score = 0.0
                for term, n in held:
                    score += tf(scoring, n, document.length, average) * weights[term]
                hits.append((doc_id, score))
        return sorted(hits, key=lambda hit: (-hit[1], hit[0].encode()))


def _count(document, term):
    if term.endswith("*"):
        return sum(n for each, n in document.counts.items() if each.startswith(term[:-1]))
    return document.counts[term]


def _holds(document, text):
    if text.endswith("*"):
        return _count(document, text) > 0
    return any(holds_phrase(each, text) for each in document.texts)
