"""The query syntax. Every text is a valid query: what is not an operator is a word."""

import re
from dataclasses import dataclass

# A sign counts only at the start of a word, so `covid-19` and `c++` are words. A quote needs its partner,
# and one that follows a letter or digit, as in `5" nail`, opens nothing.
_CLAUSE = re.compile(
    r"""(?: (?<!\S) (?P<sign>[+-]) (?=[^\s+-]) )?
        (?: (?<![A-Za-z0-9]) ["“] (?P<phrase>[^"“”]*) ["”]
          | (?P<word> \S (?: [^\s"“] | (?<=[A-Za-z0-9])["“] )* ) )""",
    re.VERBOSE,
)
_OPERATOR = re.compile(r"""["“*+-](?<!\S[+-])""")


@dataclass(slots=True)
class Clause:
    text: str
    required: bool = False
    excluded: bool = False
    prefix: bool = False


def has_operators(query: str) -> bool:
    return _OPERATOR.search(query) is not None


def parse(query: str, plain: bool = False, require_all: bool = False) -> list[Clause]:
    if plain or not has_operators(query):
        return [Clause(word, True) for word in query.split()] if require_all else [Clause(query)]
    clauses = []
    for sign, phrase, word in _CLAUSE.findall(query):
        required = sign != "-" and (sign == "+" or not word or require_all)
        clauses.append(Clause(word or phrase, required, sign == "-", word[-1:] == "*"))
    return clauses
