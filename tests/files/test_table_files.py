import datetime
import gzip
import io

import openpyxl
import pytest

from consumers.files import FieldNames, UnreadableFileError

DOCS = [{"id": "007", "text": "颱風, warning"}, {"id": "b", "text": "tea"}]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, cells in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n007,"颱風, warning"\nb,tea',
        '\ufeff ID ,TEXT\r\n007,"颱風, warning"\r\n\r\n,\r\nb,tea\r\n',
        "sep=;\rid;text\r007;颱風, warning\rb;tea",
        "Text\nExported\ttoday\n\nid\ttext\n007\t颱風, warning\nid\ttext\nb\ttea\n",
        'id, text\n007, "颱風, warning"\nb, tea',
        ',id,text,\n,007,"颱風, warning",\n,b,tea,,,\n',
    ],
)
def test_a_csv_as_people_save_it(rows, content):
    assert [row.fields for row in rows("a.csv", content)] == DOCS


def test_lines_are_counted_through_multiline_cells_and_bad_rows(rows):
    found = rows("a.csv", 'title\nid,text\na,"x\r\ny"\nb,one,two\nc,"x"y\nd\ne,\nTotal,\n')
    assert [row.line for row in found] == [3, 5, 6, 7, 8, 9]
    assert [found[0].fields["text"], found[4].fields["text"]] == ["x\r\ny", ""]
    assert [found[n].raw for n in (1, 2, 3, 5)] == [b"b,one,two", b'c,"x"y', b"d", b"Total,"]


def test_an_unclosed_quote_stops_a_csv_but_is_text_in_a_tsv(rows):
    content = 'id,text\na,"open\nb,"Hi" she said\nc,tea\n'
    with pytest.raises(UnreadableFileError, match=r"a\.csv:2: A quote"):
        rows("a.csv", content)
    found = [(row.line, row.fields["text"]) for row in rows("a.tsv", content.replace(",", "\t"))]
    assert found == [(2, '"open'), (3, '"Hi" she said'), (4, "tea")]


def test_declared_empty_cells_are_absent_and_dotted_names_nest(rows):
    fields = FieldNames(texts=["post.body"], others=["views"])
    (row,) = rows("a.csv", "id,Post.Body,Views,note,note\n,tea, ,,x", fields)
    assert row.fields == {"post": {"body": "tea"}, "note": "", "note_5": "x"}
    assert row.fallback_id


def test_a_missing_text_column_lists_the_columns_and_data_is_not_taken_for_a_header(rows):
    with pytest.raises(UnreadableFileError, match=r"'key', 'kind', 'body'.*--text-field"):
        rows("a.csv", "Report\nkey;kind;body\n1;text;hello\n2;image;x\n")


def test_two_text_columns_of_one_name_are_an_error(rows):
    with pytest.raises(UnreadableFileError, match="Columns 1 and 2"):
        rows("a.csv", "Text,TEXT\na,b")


def test_a_given_delimiter(rows):
    assert rows("a.csv", "id:text\na:x,y", delimiter=":")[0].fields == {"id": "a", "text": "x,y"}


def test_spreadsheet_cells_become_json_values(rows):
    cells = [["Report"], [], ["ID", "Text", "at"], [7.0, 1984, datetime.datetime(2024, 3, 1, 9), 1.5]]
    content = workbook(Notes=[["read me"]], Data=cells)
    for (row,) in (rows("a.xlsx", content), rows("a.xlsx.gz", gzip.compress(content))):
        assert row.fields == {"id": 7, "text": "1984", "at": "2024-03-01T09:00:00", "column_4": 1.5}
        assert (type(row.fields["id"]), row.line) == (int, 4)


def test_several_sheets_need_a_choice(rows):
    content = workbook(May=[["text"], ["a"]], June=[["text"], ["b"]])
    for sheet in (None, "July"):
        with pytest.raises(UnreadableFileError, match="--sheet with one of 'May', 'June'"):
            rows("a.xlsx", content, sheet=sheet)
    assert rows("a.xlsx", content, sheet="june")[0].fields == {"text": "b"}


def test_a_missing_text_column_comes_with_the_rows_that_were_seen(rows):
    with pytest.raises(UnreadableFileError) as caught:
        rows("a.csv", "Report\nsku; body;price\n\n7;green tea;3\n")
    assert caught.value.samples == [{"sku": "7", "body": "green tea", "price": "3"}]


def test_a_number_that_depends_on_the_country_is_refused(rows):
    fields = FieldNames(others=["n"], numbers=["n"])
    ambiguous, plain = rows("a.csv", "id;text;n\n1;x;1.200\n2;x;0.125\n", fields)
    assert ("1200 or 1.2000" in ambiguous.reason, plain.fields["n"]) == (True, "0.125")
    assert rows("b.csv", "id,text,n\n1,x,1.200\n", fields)[0].fields["n"] == "1.200"
