from consumers.formats.values import get_path


def test_a_path_is_read_as_the_index_reads_it():
    row = {"a": {"b.c": "k1", "d": None}}
    assert [get_path(row, path) for path in ("a.b.c", "a.d", "a.x", "x")] == ["k1", None, None, None]
