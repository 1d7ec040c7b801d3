import os

from consumers.files import FieldNames, read


def test_every_whole_line_is_yielded_before_the_reader_waits_for_more():
    reading, writing = os.pipe()
    lines, seen, seen_at_waits = [b'{"text": "a"}\n{"text": "b"}\n{"te', b'xt": "c"}\n'], [], []

    def on_wait(_descriptor):
        seen_at_waits.append(len(seen))
        if lines:
            os.write(writing, lines.pop(0))
            if not lines:
                os.close(writing)

    for row in read([f"/dev/fd/{reading}"], fields=FieldNames(), on_wait=on_wait):
        seen.append(row)
    os.close(reading)
    assert seen_at_waits == [0, 2, 3]
