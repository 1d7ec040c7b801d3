import pytest

from consumers.files import FieldNames, read


@pytest.fixture
def rows(tmp_path):
    """`rows("a.csv", content)` saves a file and reads it."""

    def save_and_read(name, content, fields=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read([path], fields=fields or FieldNames(), **options))

    return save_and_read
