"""The settings that an index is created with and stores."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from indexer import limits, times
from indexer.errors import SettingsMismatchError, UsageError

Scoring = Literal["tfidf", "tfidf-smooth", "tfidf-sqrt", "bm25"]

ID_FROM_KEY = "@key"
ID_FROM_OFFSET = "@offset"


def _several(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _duration(value: Any) -> Any:
    if isinstance(value, str | int | float | timedelta):
        return times.format_duration(times.duration_ms(value))
    return value


_Path = Annotated[str, Field(min_length=1, max_length=256)]
_Paths = Annotated[tuple[_Path, ...], BeforeValidator(_several), Field(max_length=256)]
_Duration = Annotated[str, BeforeValidator(_duration)]


class Settings(BaseModel):
    """Each name is also an option of `indexer create`: `text_fields` is a repeated `--text-field`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id_fields: _Paths = Field(
        default=("id",), min_length=1, description="field that identifies a document, or @key or @offset"
    )
    text_fields: _Paths = Field(default=("text",), min_length=1, description="field whose text is searched")
    tag_fields: _Paths = Field(default=(), description="field to filter and facet by exact value")
    number_fields: _Paths = Field(default=(), description="field to filter by range")
    time_field: _Path | None = Field(default=None, description="field that holds a document's time")
    time_zone: str | None = Field(default=None, description="zone of times that name none, such as Asia/Taipei")
    time_unit: times.TimeUnit | None = Field(default=None, description="unit of epoch numbers")
    version_field: _Path | None = Field(default=None, description="field whose highest value wins")
    op_field: str = Field(default="op", description='field that says "delete"; empty turns it off')
    store_fields: _Paths = Field(default=(), description="store only these fields and the declared ones")
    stem: str | None = Field(default=None, description="Snowball stemmer, such as english")
    stop_words: Annotated[tuple[str, ...], BeforeValidator(_several)] = Field(
        default=(), description="word to leave out of the index; @english is a built-in list"
    )
    scoring: Scoring = Field(default="tfidf", description="default scoring of searches")
    retain: _Duration | None = Field(default=None, description="how long documents live, such as 24h")
    remember_deletes: _Duration = Field(default="7d", description="how long a delete outranks older versions")
    shards: int = Field(default=1, ge=1, le=limits.SHARDS, description="number of shards")

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Validate options that a person gave."""
        try:
            return cls(**options)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise UsageError(f"Unknown setting {problem['loc'][0]!r}. Choose from {known}.") from None
            subject = f"{flag(str(problem['loc'][0]))}: " if problem["loc"] else ""
            raise UsageError(subject + problem["msg"].removeprefix("Value error, ")) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.time_zone is not None:
            times.zone(self.time_zone)
        if self.stem is not None:
            import Stemmer

            try:
                Stemmer.Stemmer(self.stem)
            except (KeyError, UnicodeError):
                known = ", ".join(Stemmer.algorithms())
                raise UsageError(f"No stemmer is named {self.stem!r}. Choose from {known}.") from None
        if len(self.id_fields) > 1 and {ID_FROM_KEY, ID_FROM_OFFSET} & set(self.id_fields):
            raise UsageError("--id-field @key and @offset cannot be combined with other id fields.")
        filterable = [*self.tag_fields, *self.number_fields, *filter(None, [self.time_field])]
        for group in (filterable, self.text_fields):
            if repeated := next((path for path in group if group.count(path) > 1), None):
                raise UsageError(f"The field {repeated!r} is declared twice. Declare it once.")
        return self

    @property
    def declared_fields(self) -> tuple[str, ...]:
        """Every path that the index reads from a document, apart from `op_field`."""
        ids = [path for path in self.id_fields if path not in (ID_FROM_KEY, ID_FROM_OFFSET)]
        singles = filter(None, [self.time_field, self.version_field])
        return tuple(dict.fromkeys([*ids, *self.text_fields, *self.tag_fields, *self.number_fields, *singles]))

    @property
    def columns(self) -> int:
        """How many a segment has: the time, and each number field."""
        return 1 + len(self.number_fields)

    @property
    def retain_ms(self) -> int | None:
        return None if self.retain is None else times.duration_ms(self.retain)

    def require(self, wanted: "Settings", index_name: str) -> None:
        """Refuse if an option that `wanted` was explicitly given differs from ours."""
        for option in sorted(wanted.model_fields_set):
            stored, given = getattr(self, option), getattr(wanted, option)
            if stored != given:
                raise SettingsMismatchError(
                    f"Index {index_name!r} was created with {flag(option)} {_shown(stored)}, not "
                    f"{_shown(given)}. Leave the option out, use another --index, or run `indexer rebuild`."
                )


def flag(option: str) -> str:
    """The command-line spelling of a setting."""
    return "--" + option.replace("_fields", "_field").replace("_words", "_word").replace("_", "-")


def _shown(value: object) -> str:
    return (", ".join(value) if isinstance(value, tuple) else str(value or "")) or "unset"
