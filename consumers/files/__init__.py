"""Read files, folders and standard input as a stream of events."""

from consumers.files.inputs import FORMATS
from consumers.files.reading import read
from consumers.files.rows import BadRow, FieldNames, FileEvent, UnreadableFileError

__all__ = ["FORMATS", "BadRow", "FieldNames", "FileEvent", "UnreadableFileError", "read"]
