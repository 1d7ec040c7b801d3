"""What a search adds on request: explanations and facets."""

from collections.abc import Sequence

import numpy as np

from indexer import scoring
from indexer.analysis.analyzer import tag_term
from indexer.errors import UsageError
from indexer.mirror.view import Part, View
from indexer.query.filters import undeclared
from indexer.query.plan import Plan
from indexer.results import TermScore
from indexer.settings import Settings
from indexer.store.counters import Counters


def explain(
    plan: Plan, part: Part, document: int, counters: Counters, scoring_name: str, spellings: dict[bytes, str]
) -> list[TermScore]:
    shape, rarity = scoring.formulas(scoring_name)
    tokens = part.segment.tokens.take(np.array([document]))
    counts = dict(zip(tokens.terms.tolist(), np.bincount(tokens.stream).tolist(), strict=True))
    length, parts = int(tokens.lengths[0]), []
    for slot in plan.sequence:
        term, df = plan.terms[slot], counters.frequencies[slot]
        n, shown = counts.get(term, 0), spellings.get(term) or term.decode()
        if slot in plan.prefixes:
            n, shown = sum(count for each, count in counts.items() if each.startswith(term)), f"{shown}*"
        tf = scoring.tf(shape, n, length, counters.average_length) if n else 0.0
        idf = scoring.idf(rarity, counters.documents, df)
        parts.append(TermScore(shown, n, length, tf, df, counters.documents, idf, tf * idf))
    return parts


def check_facets(fields: Sequence[str], settings: Settings) -> None:
    for name in fields:
        if name in (*settings.number_fields, settings.time_field or "time") and name not in settings.tag_fields:
            raise UsageError(f"Facets count the values of a --tag-field, and {name!r} is not one.")
        if name not in settings.tag_fields:
            raise undeclared(name, settings)


def facet(matches: View, field_number: int, limit: int) -> dict[str, int]:
    """The commonest values of a tag field; equal counts in the order of the values' bytes."""
    prefix = tag_term(field_number, "")
    terms, counts = matches.count_prefixed(prefix)
    least = np.partition(counts, -limit)[-limit] if 0 < limit < len(counts) else 0
    contenders = (counts >= max(least, 1)).nonzero()[0]
    ranked = sorted(zip((-counts[contenders]).tolist(), terms.take(contenders).tolist(), strict=True))
    return {term[len(prefix) :].decode(): -count for count, term in ranked[:limit]}
