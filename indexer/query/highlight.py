"""Snippets: the stretch of a document that shows the most of a query, in the document's own spelling."""

from collections import Counter
from collections.abc import Sequence

from indexer.analysis.analyzer import Analyzer, Span
from indexer.query.parser import SCORED
from indexer.query.plan import Plan
from indexer.results import Snippet

_WIDTH = 160
_LEAD = 30
# A long text is read this far at a time, until a part has a match.
_STRIDE = 20_000
_ELLIPSIS = "…"


def snippet(analyzer: Analyzer, plan: Plan, texts: Sequence[str]) -> Snippet:
    wanted = {term.decode() for term, role in zip(plan.terms, plan.roles, strict=True) if role & SCORED}
    prefixes = tuple(plan.terms[slot].decode() for slot in plan.prefixes if plan.roles[slot] & SCORED)
    text, start = "\n".join(texts), 0
    while wanted and start < len(text):
        end = _break_after(text, start + _STRIDE)
        matches = [
            Span(term, start + begin, start + stop)
            for term, begin, stop in analyzer.spans(text[start:end])
            if term in wanted or term.startswith(prefixes)
        ]
        if matches:
            return _cut(text, matches, _best_start(matches))
        start = end
    return _cut(text, [], 0)


def _break_after(text: str, place: int) -> int:
    """The first place from here that is not inside a word, if one is near."""
    near = range(place, min(place + _LEAD, len(text)))
    return next((i for i in near if not text[i].isalnum()), min(place, len(text)))


def _best_start(matches: list[Span]) -> int:
    """Where the window with the most distinct terms begins."""
    inside: Counter[str] = Counter()
    best, best_start, last = 0, matches[0].start, 0
    for first, match in enumerate(matches):
        while last < len(matches) and (last == first or matches[last].end <= match.start + _WIDTH - _LEAD):
            inside[matches[last].term] += 1
            last += 1
        if len(inside) > best:
            best, best_start = len(inside), match.start
        inside[match.term] -= 1
        if not inside[match.term]:
            del inside[match.term]
    return best_start


def _cut(text: str, matches: list[Span], around: int) -> Snippet:
    start = max(0, min(around - _LEAD, len(text) - _WIDTH))
    if start and (space := text.find(" ", start, around)) >= 0:
        start = space + 1
    end = _break_after(text, start + _WIDTH)
    lead = _ELLIPSIS if start else ""
    highlights: list[tuple[int, int]] = []
    for match in matches:
        begin, stop = (min(max(place, start), end) - start + len(lead) for place in (match.start, match.end))
        if highlights and begin <= highlights[-1][1]:  # bigrams overlap
            highlights[-1] = (highlights[-1][0], max(stop, highlights[-1][1]))
        elif begin < stop:
            highlights.append((begin, stop))
    return Snippet(lead + text[start:end] + (_ELLIPSIS if end < len(text) else ""), highlights)
