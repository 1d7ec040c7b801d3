"""The query syntax. Every text is a valid query: what is not an operator is a word."""

import re
from typing import TypeAlias

SCORED, REQUIRED, EXCLUDED, PREFIX = 1, 2, 4, 8
"""The flags of a role."""
Clause: TypeAlias = tuple[str, int]
"""A text and its role."""

# A sign counts only at the start of a word, so `covid-19` and `c++` are words. A quote needs its partner,
# and one that follows a letter or digit, as in `5" nail`, opens nothing.
_CLAUSE = re.compile(
    r"""(?: (?<!\S) (?P<sign>[+-]) (?=[^\s+-]) )?
        (?: (?<![A-Za-z0-9]) ["“] (?P<phrase>[^"“”]*) ["”]
          | (?P<word> \S (?: [^\s"“] | (?<=[A-Za-z0-9])["“] )* ) )""",
    re.VERBOSE,
)
_OPERATOR = re.compile(r"""["“*+-](?<!\S[+-])""")


def parse(query: str, plain: bool = False, require_all: bool = False) -> list[Clause]:
    if plain or not _OPERATOR.search(query):
        return [(word, SCORED | REQUIRED) for word in query.split()] if require_all else [(query, SCORED)]
    clauses = []
    for sign, phrase, word in _CLAUSE.findall(query):
        role = EXCLUDED if sign == "-" else SCORED | REQUIRED if sign or require_all or not word else SCORED
        clauses.append((word or phrase, role | PREFIX if word[-1:] == "*" else role))
    return clauses
