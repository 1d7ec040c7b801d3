"""A query as the kernels read it: one slot a term, phrase patterns over the slots, and ranges."""

from collections.abc import Sequence
from itertools import pairwise

from indexer import limits
from indexer.analysis.analyzer import Analyzer
from indexer.analysis.characters import is_unspaced
from indexer.errors import LimitError
from indexer.query.filters import RangeFilter, TagFilter
from indexer.query.parser import EXCLUDED, PREFIX, REQUIRED, SCORED, Clause

_WHOLE_RUN_CHARACTERS = 12
_CHARACTER_BYTES = 4


class Plan:
    __slots__ = ("_slots", "needs_any", "patterns", "prefixes", "ranges", "roles", "run", "sequence", "terms")

    def __init__(self) -> None:
        self.terms: list[bytes] = []
        self.roles: list[int] = []
        """A slot with no role serves a pattern only."""
        self.sequence: list[int] = []
        """The scored slots in the query's order, with repeats. Scores are summed in it."""
        self.prefixes: list[int] = []
        """The slots that stand for every term that begins with theirs."""
        self.patterns: list[int] = []
        """For each phrase: its size, whether it is excluded, then `2 * slot + optional` for each element."""
        self.run: list[int] = []
        """The elements of a phrase of all the scored terms, if its holders are to be ranked apart from the rest."""
        self.ranges: list[RangeFilter] = []
        self.needs_any = True
        """Whether a hit must hold at least one scored term."""
        self._slots: dict[bytes, int] = {}

    def add(self, terms: Sequence[bytes], role: int) -> None:
        """A term that comes again keeps its slot, and gains the role."""
        slots, roles = self._slots, self.roles
        for term in terms:
            if term in slots:
                roles[slots[term]] |= role
            else:
                slots[term] = len(roles)
                self.terms.append(term)
                roles.append(role)
            if role & SCORED:
                self.sequence.append(slots[term])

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
        self.add(terms, 0)
        elements = [2 * self._slots[term] for term in terms]
        for place in optional:
            elements[place] += 1
        return elements

    def add_pattern(self, elements: list[int], excluded: bool) -> None:
        self.patterns += [len(elements), int(excluded), *elements]

    def tier(self, whole_run: bool) -> tuple[list[int], list[int]]:
        """The roles and patterns that match only the holders of `run`, or only the rest."""
        roles = [role | REQUIRED if role & SCORED else role for role in self.roles] if whole_run else self.roles
        return roles, [*self.patterns, len(self.run), int(not whole_run), *self.run]


def _is_unigram(term: bytes) -> bool:
    return not term.isascii() and len(text := term.decode()) == 1 and is_unspaced(text)


def make_plan(
    analyzer: Analyzer, clauses: Sequence[Clause], filters: Sequence[TagFilter | RangeFilter], browse: bool
) -> Plan:
    """With `browse`, a blank query matches every document."""
    plan = Plan()
    for text, role in clauses:
        if role & PREFIX:
            role ^= PREFIX
            if _add_prefixed(plan, analyzer, text, role):
                continue
        terms = analyzer.terms(text, True)
        if role == SCORED or len(terms) < 2:
            plan.add(terms, role)
        else:  # they must be adjacent
            plan.add(() if role == EXCLUDED else terms, role)
            plan.add_pattern(plan.pattern(terms if text.isascii() else analyzer.terms(text)), role == EXCLUDED)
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
        plan.needs_any = not plan.terms and not (browse and not any(text.strip() for text, _ in clauses))
    for each in filters:
        if isinstance(each, TagFilter):
            plan.add([each.term], EXCLUDED if each.negated else REQUIRED)
        else:
            plan.ranges.append(each)
    return plan


def _add_prefixed(plan: Plan, analyzer: Analyzer, text: str, role: int) -> bool:
    """Returns False if the text's star means nothing."""
    *before, last = analyzer.raw_terms(text, as_query=True) or [b""]
    if not last or is_unspaced(last.decode()) or (before and role == EXCLUDED):
        return False
    plan.add(analyzer.rewrite(before), role)
    plan.add_prefix(last, role)
    return True


def is_short_run(query: str) -> bool:
    """Whether a query is probably one Chinese word or name, which should be found in one piece first."""
    return len(query) <= _WHOLE_RUN_CHARACTERS and query.isalnum() and any(map(is_unspaced, query))
