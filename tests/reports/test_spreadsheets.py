import csv

import pytest
from openpyxl import load_workbook

from headspan.reports import spreadsheets, write_table

FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1"]


def test_only_a_csv_file_starts_with_a_byte_order_mark(tmp_path, capsys):
    for target in tmp_path / "a.csv", tmp_path / "a.tsv", "-":
        write_table(target, ["word", "n"], [["é, too", 1]])
    assert (tmp_path / "a.csv").read_bytes() == '\ufeffword,n\r\n"é, too",1\r\n'.encode()
    assert (tmp_path / "a.tsv").read_bytes() == "word\tn\né, too\t1\n".encode()
    assert capsys.readouterr().out.startswith("word,n")


@pytest.mark.parametrize("text", FORMULAS)
def test_csv_formulas_are_escaped(tmp_path, text):
    write_table(tmp_path / "a.csv", [text, "n"], [[text, "-1.5"]])
    header, row = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert header[0] == row[0] == f"'{text.strip()}"
    assert row[1] == "-1.5"


@pytest.mark.parametrize("text", [*FORMULAS, "#N/A", "{=1}", "https://a.b", "<r>", "<r></is><f>1</f> & </r>"])
def test_workbook_stores_formulas_as_strings(tmp_path, text):
    write_table(tmp_path / "a.xlsx", [text], [[text]])
    cells = [cell for (cell,) in load_workbook(tmp_path / "a.xlsx").active]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text.strip(), "s")] * 2


def test_workbook_sanitizes_unsupported_values(tmp_path, caplog):
    write_table(tmp_path / "a.xlsx", "abc", [["\x1b\ud800\uffff", 10**18 + 1, "x" * 40_000]])
    _, row = load_workbook(tmp_path / "a.xlsx").active.values
    assert row == ("\\u001b\ufffd\ufffd", "1000000000000000001", "x" * 32_767)
    assert "is truncated to Excel's 32767 characters" in caplog.text


@pytest.mark.parametrize(("count", "sheets"), [(0, [[]]), (2, [[0, 1]]), (5, [[0, 1], [2, 3], [4]])])
def test_excess_rows_continue_in_a_new_sheet(tmp_path, monkeypatch, count, sheets):
    monkeypatch.setattr(spreadsheets, "MAX_SHEET_ROWS", 3)
    write_table(tmp_path / "a.xlsx", ["n"], ([number] for number in range(count)))
    actual = [[cell for (cell,) in sheet.values] for sheet in load_workbook(tmp_path / "a.xlsx")]
    assert actual == [["n", *rows] for rows in sheets]
