"""A query as the kernels read it: one slot a term, phrase patterns over the slots, and ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from indexer import limits
from indexer.analysis.analyzer import Analyzer
from indexer.analysis.characters import is_unspaced
from indexer.errors import LimitError
from indexer.query.filters import RangeFilter, TagFilter
from indexer.query.parser import Clause

SCORED, REQUIRED, EXCLUDED = 1, 2, 4
"""A slot's role. One with none serves a pattern only."""

_WHOLE_RUN_CHARACTERS = 12
_CHARACTER_BYTES = 4


@dataclass(slots=True)
class Plan:
    terms: list[bytes] = field(default_factory=list)
    roles: list[int] = field(default_factory=list)
    sequence: list[int] = field(default_factory=list)
    """The scored slots in the query's order, with repeats. Scores are summed in it."""
    prefixes: list[int] = field(default_factory=list)
    """The slots that stand for every term that begins with theirs."""
    patterns: list[int] = field(default_factory=list)
    """For each phrase: its size, whether it is excluded, then `2 * slot + optional` for each element."""
    ranges: list[RangeFilter] = field(default_factory=list)
    needs_any: bool = True
    """Whether a hit must hold at least one scored term."""
    _slots: dict[bytes, int] = field(default_factory=dict)

    def add(self, terms: Sequence[bytes], role: int) -> list[int]:
        """Returns the terms' slots. A term that comes again keeps its slot, and gains the role."""
        slots, known, roles = [], self._slots, self.roles
        for term in terms:
            if term in known:
                roles[known[term]] |= role
            else:
                known[term] = len(roles)
                self.terms.append(term)
                roles.append(role)
            slots.append(known[term])
        if role & SCORED:
            self.sequence += slots
        return slots

    def add_prefix(self, prefix: bytes, role: int) -> None:
        """A prefix never shares a slot, since it stands for more than the term that it spells."""
        self.prefixes.append(len(self.terms))
        self.sequence += self.prefixes[-1:] if role & SCORED else []
        self.terms.append(prefix)
        self.roles.append(role)

    def pattern(self, indexed: list[bytes]) -> list[int]:
        """The elements that match these terms one after another, as the analyzer would index them."""
        terms, optional = indexed[:1], []
        for before, term in pairwise(indexed):
            # Two runs with a space between also match the unspaced text, where a bigram joins them.
            if len(before) <= _CHARACTER_BYTES >= len(term) and _is_unigram(before) and _is_unigram(term):
                optional.append(len(terms))
                terms.append(before + term)
            terms.append(term)
        elements = [2 * slot for slot in self.add(terms, 0)]
        for place in optional:
            elements[place] += 1
        return elements

    def add_pattern(self, elements: list[int], excluded: bool) -> None:
        self.patterns += [len(elements), excluded, *elements]

    def tier(self, run: list[int], whole: bool) -> "Plan":
        """Those of our matches that hold a `pattern` of all the scored terms, or the others. The slots are ours."""
        roles = [role | REQUIRED if role & SCORED else role for role in self.roles] if whole else self.roles
        plan = Plan(self.terms, roles, self.sequence, self.prefixes, self.patterns.copy(), self.ranges, self.needs_any)
        plan.add_pattern(run, excluded=not whole)
        return plan


def _is_unigram(term: bytes) -> bool:
    return not term.isascii() and len(text := term.decode()) == 1 and is_unspaced(text)


def make_plan(
    analyzer: Analyzer, clauses: Sequence[Clause], filters: Sequence[TagFilter | RangeFilter], browse: bool
) -> Plan:
    """With `browse`, a blank query matches every document."""
    plan = Plan()
    for clause in clauses:
        _add_clause(plan, analyzer, clause)
    if (
        len(plan.terms) > limits.QUERY_TERMS
        or len(plan.sequence) > limits.QUERY_TERMS
        or len(plan.prefixes) > limits.QUERY_PREFIXES
    ):
        raise LimitError(
            f"A query may have {limits.QUERY_TERMS:,} terms and {limits.QUERY_PREFIXES} prefixes. "
            "For a long text use `similar`."
        )
    if not plan.sequence:  # exclusions alone match everything else
        plan.needs_any = not plan.terms and not (browse and not any(c.text.strip() for c in clauses))
    for each in filters:
        if isinstance(each, TagFilter):
            plan.add([each.term], EXCLUDED if each.negated else REQUIRED)
        else:
            plan.ranges.append(each)
    return plan


def _add_clause(plan: Plan, analyzer: Analyzer, clause: Clause) -> None:
    role = EXCLUDED if clause.excluded else SCORED | REQUIRED if clause.required else SCORED
    if clause.prefix and (raw := analyzer.raw_terms(clause.text, as_query=True)):
        *before, last = raw
        if not is_unspaced(last.decode()) and not (before and clause.excluded):
            plan.add(analyzer.rewrite(before), role)
            plan.add_prefix(last, role)
            return
    terms = analyzer.terms(clause.text, as_query=True)
    adjacent = len(terms) > 1 and role != SCORED
    if not (adjacent and clause.excluded):
        plan.add(terms, role)
    if adjacent:
        indexed = terms if clause.text.isascii() else analyzer.terms(clause.text)
        plan.add_pattern(plan.pattern(indexed), clause.excluded)


def is_short_run(query: str) -> bool:
    """Whether a query is probably one Chinese word or name, which should be found in one piece first."""
    return len(query) <= _WHOLE_RUN_CHARACTERS and query.isalnum() and any(map(is_unspaced, query))
