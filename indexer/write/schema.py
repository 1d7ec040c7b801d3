"""The pydantic schema of an index's events, made from its settings."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

import orjson
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from indexer import limits
from indexer.errors import BadRecordError
from indexer.write.paths import ABSENT, pluck


class Kind(NamedTuple):
    type: Any
    expected: str


def _first_of(alternatives: Any) -> Any:
    return Annotated[alternatives, Field(union_mode="left_to_right")]


_Tag = Annotated[StrictStr, Field(max_length=limits.TAG_CHARACTERS)] | StrictBool | StrictInt | None
_Finite = Annotated[StrictFloat, Field(allow_inf_nan=False)]

ID = Kind(_first_of(StrictStr | StrictInt | None), "text or an integer")
TEXT = Kind(
    _first_of(StrictStr | None | Annotated[list[StrictStr | None], Field(strict=True)]),
    "text, a list of texts or null",
)
TAG = Kind(
    _first_of(_Tag | _Finite | Annotated[list[_Tag | _Finite], Field(strict=True)]),
    f"text of at most {limits.TAG_CHARACTERS} characters, a number, a boolean or a list of those",
)
NUMBER = Kind(Annotated[float, Field(allow_inf_nan=False)] | None, "a number")
TIME = Kind(_first_of(StrictStr | StrictInt | _Finite | None), "ISO 8601 text or an epoch number")
VERSION = Kind(TIME.type, "a number or an ISO 8601 time")


class Schema:
    """Reads the declared fields of a document into a row whose keys are their numbers."""

    def __init__(self, fields: Sequence[tuple[str, Kind]]) -> None:
        self._kinds = dict(reversed(fields))
        self._nested = any("." in path for path, _ in fields)
        members = {
            str(number): Annotated[kind.type, Field(validation_alias=path)]
            for number, (path, kind) in enumerate(fields)
        }
        row_type = TypedDict("Row", members, total=False)  # type: ignore[misc]
        self._validate = TypeAdapter(row_type).validator.validate_python

    def row(self, document: dict[str, Any], retry: bool = True) -> dict[str, Any]:
        flat = document
        if self._nested:
            flat = {path: value for path in self._kinds if (value := pluck(document, path)) is not ABSENT}
        try:
            row: dict[str, Any] = self._validate(flat)
        except ValidationError as error:
            if retry:  # NumPy numbers, NaN and datetimes are what they would be in JSON
                return self.row(orjson.loads(to_json(document)), retry=False)
            path = str(error.errors(include_input=False)[0]["loc"][0])
            shown = orjson.dumps(flat[path])[:60].decode(errors="ignore")
            raise BadRecordError(
                f"The field {path!r} must be {self._kinds[path].expected}, but it is {shown}."
            ) from None
        return row


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    for method in ("isoformat", "tolist"):  # subclasses of datetime; NumPy values that orjson declines
        if hasattr(value, method):
            return getattr(value, method)() if str(value) != "NaT" else None
    raise TypeError


def to_json(document: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(document, _plain, orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise BadRecordError(f"The document cannot be stored as JSON: {error}.") from None
