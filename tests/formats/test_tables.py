import csv
import io
import random

import pandas as pd
import pytest
from openpyxl import Workbook

from headspan.errors import FileError, UsageError
from headspan.formats import PassageReader, ReadOptions, tables
from support import DATA

CLEAN = (
    'student,level,essay\ns01,B1,"I like Spain. It is cheap, and warm."\ns02,A2,\ns03,B2,"It is old.\nWe like it."\n'
)
ROWS = [
    (1, "I like Spain. It is cheap, and warm.", {"student": "s01", "level": "B1"}),
    (2, "", {"student": "s02", "level": "A2"}),
    (3, "It is old.\nWe like it.", {"student": "s03", "level": "B2"}),
]


def replace_separator(separator):
    return CLEAN.replace(",", separator).replace(f"cheap{separator}", "cheap,")


TABLE_VARIANTS = {
    "clean": CLEAN,
    "as Excel's CSV UTF-8": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("old.\r\n", "old.\n"),
    "as Excel's Unicode text": replace_separator("\t").replace("\n", "\r\n").encode("utf-16"),
    "as Excel in Europe": replace_separator(";"),
    "with Excel's hint": "sep=|\n" + replace_separator("|"),
    "as an old Mac": CLEAN.replace("\n", "\r"),
    "with spaces": replace_separator(", "),
    "with empty rows": "\n,,\n" + CLEAN.replace("s02", "\n,,\ns02") + ",,\n\n",
    "with a title": 'Class 4\n"Essays of the spring, with their levels.",,\n,,\n' + CLEAN,
    "with empty columns": "".join(f",{row},\n" for row in CLEAN.replace("\ns0", "\0s0").rstrip().split("\0")),
    "without the last empty cell": CLEAN.replace("A2,", "A2"),
    "without the last line break": CLEAN.rstrip(),
    "joined": CLEAN.replace("s03", "\ufeffstudent,level,essay\ns03"),
}


@pytest.fixture
def read_rows(read_passages):
    return lambda file, **options: [
        (row.origin.id, row.error or row.text, row.origin.columns) for row in read_passages(file, **options)
    ]


@pytest.fixture
def save_workbook(tmp_path):
    def save(**sheets):
        book = Workbook()
        for name, content in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in content:
                sheet.append(row)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


@pytest.mark.parametrize("column", [None, "essay", " ESSAY"])
@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_a_table_gives_the_same_however_it_is_saved(read_rows, save_file, variant, column):
    assert read_rows(save_file("a.csv", TABLE_VARIANTS[variant]), text_column=column) == ROWS


@pytest.mark.parametrize("column", [None, "Essay"])
@pytest.mark.parametrize("name", ["essays.xlsx", "essays.csv", "essays.txt"])
def test_a_file_saved_by_libreoffice(read_rows, name, column):
    actual = read_rows(DATA / "office" / name, text_column=column, input_format="tsv" if name.endswith("txt") else None)
    assert [text for _, text, _ in actual] == [
        'I like Spain. The café is "cheap", and warm.',
        "",
        "My town is old.\nWe have a castle; it’s big.",
    ]
    assert [list(columns.values()) for *_, columns in actual] == [
        ["007", "2024-03-01", "3.5"],
        ["008", "2024-03-02", "0"],
        ["012", "2024-03-04", "5"],
    ]


def test_excels_plain_csv_needs_its_encoding(cli, parse_to_records, save_file):
    file = save_file("a.csv", "name,text\r\nZoë,It rains.\r\nAda,The café is shut. We go.\r\n".encode("cp1252"))
    assert [bool(sentence["error"]) for sentence in parse_to_records(file)] == [True, True, False]
    assert parse_to_records(file)[0]["name"] == "Zo\ufffd"
    assert "line 2: this is not utf-8 text" in cli("parse", file).err
    assert [sentence["name"] for sentence in parse_to_records(file, "--encoding", "cp1252")] == ["Zoë", "Ada", "Ada"]


@pytest.mark.parametrize("flags", [[], ["--text-column", "essay"]])
def test_sentences_carry_their_rows_columns(parse_to_records, flags):
    sentences = parse_to_records(DATA / "faults/essays.csv", *flags)
    assert [(record["student"], record["level"], record["text"]) for record in sentences] == [
        ("s01", "B1", "I like Spain."),
        ("s01", "B1", "It is cheap, and warm."),
        ("s02", "A2", ""),
        ("s03", "B2", "My town is old."),
        ("s03", "B2", "We have a castle."),
    ]


def test_the_id_column_names_the_rows(read_rows, save_file):
    assert [name for name, *_ in read_rows(save_file("a.csv", CLEAN), id_column="Student")] == ["s01", "s02", "s03"]
    assert [name for name, *_ in read_rows(save_file("a.csv", CLEAN.replace("student", "ID")))] == ["s01", "s02", "s03"]


def test_every_column_gets_a_name_of_its_own(save_file):
    file = save_file("a.csv", "Label,input_Label,tree,x,x,,match,essay\n1,2,3,4,5,6,7,It rains.")
    names = ["input_input_Label", "input_Label", "input_tree", "x", "x_5", "column_6", "input_match"]
    assert PassageReader(file, reserved=["match"]).column_names == names


def test_tables_with_other_columns_share_one_header(read_rows, save_file, tmp_path):
    save_file("a.csv", "age,text\n9,It rains.")
    save_file("b.csv", "text,town\nWe go.,Leeds")
    assert [columns for *_, columns in read_rows(tmp_path)] == [
        {"age": "9", "town": None},
        {"age": None, "town": "Leeds"},
    ]


def test_a_single_column_keeps_its_commas(read_rows, save_file):
    assert read_rows(save_file("a.csv", "text\nYes, it rains.\nNo, it pours.")) == [
        (1, "Yes, it rains.", {}),
        (2, "No, it pours.", {}),
    ]


def test_a_stray_quote_merges_no_rows(read_rows, save_file):
    actual = read_rows(save_file("a.tsv", 'n\ttext\n1\t"Hi," he said.\n2\t"It rains.\n3\tWe go.\n4\t"So\ndo we."'))
    assert [text for _, text, _ in actual] == ['"Hi," he said.', '"It rains.', "We go.", "So\ndo we."]


def test_a_row_with_too_many_cells_is_not_truncated(read_rows, save_file):
    actual = read_rows(save_file("a.csv", "n,text\n1,It rains.\n2,Yes, we go.\n3,They stay."))
    assert "this row has 3 cells, and the header 2" in actual[1][1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("n,before,after\n1,He go home.,He goes home.", {}, "--text-column: choose from n, before, after"),
        (CLEAN, {"text_column": "esay"}, "no column 'esay'; did you mean 'essay'"),
        (CLEAN, {"id_column": "name"}, "choose from student, level, essay"),
        (CLEAN.partition("\n")[2], {}, "no header row"),
    ],
)
def test_an_unclear_table_is_refused(read_rows, save_file, content, options, message):
    with pytest.raises(FileError, match=message):
        read_rows(save_file("a.csv", content), **options)


@pytest.mark.parametrize("header", ["a,What did you do there?", "a,i went to the shop", "1,hi", "b,Thanks"])
def test_a_header_that_may_be_data_needs_an_option(read_rows, save_file, header):
    file, name = save_file("a.csv", f"{header}\nb,We went to the sea."), header[2:]
    with pytest.raises(FileError, match=r"line 1: this may be data .* --text-column .* --header-row 0"):
        read_rows(file)
    assert [text for _, text, _ in read_rows(file, text_column=name)] == ["We went to the sea."]
    assert [text for _, text, _ in read_rows(file, header_row=1)] == ["We went to the sea."]
    assert [text for _, text, _ in read_rows(file, header_row=0)] == [name, "We went to the sea."]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_cell_past_the_limit_fails_its_row(read_rows, save_file, save_workbook, monkeypatch, suffix):
    monkeypatch.setattr(tables, "MAX_CELL", 9)
    content = [["n", "text"], ["a", "It rains here."], ["b", "We go."]]
    file = save_workbook(only=content) if suffix == "xlsx" else save_file("a.csv", "\n".join(map(",".join, content)))
    assert read_rows(file) == [
        (1, "a cell has 14 characters, and the limit is 9", {"n": "a"}),
        (2, "We go.", {"n": "b"}),
    ]


def test_every_visible_sheet_with_the_column_is_read(read_rows, save_workbook, caplog):
    sheets = {name: [["n", "text"], [1, f"It is {name}."]] for name in ("spring", "hidden", "autumn")}
    actual = read_rows(save_workbook(**sheets, marks=[["n", "mark"], [1, 2]]))
    assert [(text, columns["sheet"]) for _, text, columns in actual] == [
        ("It is spring.", "spring"),
        ("It is autumn.", "autumn"),
    ]
    assert "sheet 'marks'" in caplog.text


def test_a_workbooks_values_are_read_as_text(read_rows, save_workbook):
    file = save_workbook(only=[["a", "b", "c", "text"], [0.1 + 0.2, True, 10**12, "It_x000D_\nrains."]])
    assert read_rows(file) == [(1, "It\nrains.", {"a": "0.3", "b": "TRUE", "c": "1000000000000"})]


@pytest.mark.parametrize(
    ("name", "options", "expected", "note"),
    [
        (
            "quotes.tsv",
            {},
            ['"We have to leave now.', "The boat goes at noon.", 'There is no other."', "We went home early."],
            "--quoting csv",
        ),
        (
            "quotes.tsv",
            {"quoting": "csv"},
            ["We have to leave now.\n2\tThe boat goes at noon.\n3\tThere is no other.", "We went home early."],
            "",
        ),
        ("short-text.csv", {}, ["Works well", "Too small", "The legs were broken by the courier."], ""),
        (
            "one-column.csv",
            {},
            ["The boat was sold by them.", "The car was sold by us.", "Essay", "We left at noon today."],
            "line 1: this row is taken as the header",
        ),
        ("no-header.csv", {"header_row": 0}, ["Great food", "We went home very early.", "The boat left at noon."], ""),
        ("survey.csv", {}, ["The course was taught well.", "I liked the weekly labs."], "ImportId row, are skipped"),
    ],
)
def test_no_row_is_dropped_or_merged(read_rows, caplog, name, options, expected, note):
    assert [text for _, text, _ in read_rows(DATA / "faults" / name, **options)] == expected
    assert note in caplog.text if note else not caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [("no-header.csv", "no header row"), ("excel-unicode.txt", "like a table's header; give --input-format tsv")],
)
def test_a_file_that_can_be_read_in_two_ways_is_refused(read_rows, name, message):
    with pytest.raises(FileError, match=message):
        read_rows(DATA / "faults" / name)


def test_a_table_on_standard_input_is_not_parsed_as_text(cli, save_file, monkeypatch):
    def run_parse(*flags):
        with save_file("input", "id,text\n1,It rains.\n").open() as stream:
            monkeypatch.setattr("sys.stdin", stream)
            return cli("parse", *flags)

    assert "line 1: this looks like a table's header; give --input-format csv" in run_parse().err
    assert "(NN text)" not in run_parse("--separator", ",").out != ""
    assert run_parse("--input-format", "text").status == 0


def test_rows_above_an_unclear_header_are_not_dropped(read_rows, save_file):
    file = save_file("a.csv", "Reviews\nn,body\n1,We went home early.\n2,It was very good.")
    with pytest.raises(FileError, match=r"line 1: the first row is narrower than the table; .* --header-row"):
        read_rows(file)
    assert read_rows(file, header_row=2) == read_rows(file, text_column="body")
    assert len(read_rows(file, header_row=2)) == 2


def test_any_separator_can_be_given(read_rows, save_file):
    assert read_rows(save_file("a.csv", "n~text\n1~Yes, we go."), separator="~") == [(1, "Yes, we go.", {"n": "1"})]


@pytest.mark.parametrize("options", [{"separator": ",;"}, {"quoting": "all"}, {"header_row": -1}])
def test_an_invalid_option_is_refused(options):
    with pytest.raises(UsageError):
        ReadOptions(**options)


def test_a_merged_cell_labels_each_of_its_rows(read_rows):
    assert [columns["level"] for *_, columns in read_rows(DATA / "faults/merged.xlsx")] == ["A2", "A2", "B1", "B1"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("unsaved-formula.xlsx", "a formula without a saved value"), ("wide.xlsx", "has 3 cells, and the header 2")],
)
def test_a_row_that_would_lose_its_text_fails(read_passages, name, message):
    *rows, last = read_passages(DATA / "faults" / name)
    assert {row.error for row in rows} == {None}
    assert message in last.error


def test_a_sheet_of_notes_is_left_out(read_rows, caplog):
    assert [name for name, *_ in read_rows(DATA / "faults/notes-sheet.xlsx")] == ["ana", "ben", "cy"]
    assert "sheet 'Read me'" in caplog.text


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_each_workbook_format_of_libreoffice(read_rows, caplog, suffix):
    """It has padded numbers, a merged cell, formulas with a string, an error and no text, and a sheet of notes."""
    rows = read_rows(DATA / f"office/levels.{suffix}")
    assert [(text, columns["level"]) for _, text, columns in rows] == [
        ("The café is old.\nWe like it.", "A2"),
        ("It rains.", "A2"),
        ("the text is the spreadsheet error #N/A", "B1"),
        ("", "B2"),
    ]
    assert rows[0][2]["student"] == ("7" if suffix == "xls" else "007")
    assert "sheet 'Notes': it has no column 'essay'" in caplog.text


FRAGMENTS = ["We went home", "Yes, it rains.", "ok", "Essay", "text", "7", "a; b", '"Go', 'now."', '"Hi," he said.']


def write_with_csv(rows, separator, **options):
    csv.writer(stream := io.StringIO(), delimiter=separator, **options).writerows(rows)
    return stream.getvalue()


WRITERS = {
    "csv": write_with_csv,
    "quote all": lambda rows, separator: write_with_csv(rows, separator, quoting=csv.QUOTE_ALL),
    "pandas": lambda rows, separator: pd.DataFrame(rows[1:], columns=rows[0]).to_csv(sep=separator, index=False),
    "joined": lambda rows, _: "".join("\t".join(row) + "\n" for row in rows),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_generated_table_reads_back_row_for_row(read_passages, save_file, caplog, writer):
    """Where it does not, a message names the cause, and its option then gives the right rows."""
    rng, ambiguous_count = random.Random(1), 0
    for _ in range(250):
        separator = "\t" if writer == "joined" else rng.choice(",;\t")
        header = rng.sample(["name", "level", "note"], rng.randrange(4))
        header.insert(rng.randint(0, len(header)), "text")
        joiners = " " if writer == "joined" else "  \n\t"
        rows = [
            [rng.choice(joiners).join(rng.choices(FRAGMENTS, k=rng.randrange(4))) for _ in header]
            for _ in range(rng.randint(1, 6))
        ]
        file = save_file("a.tsv" if separator == "\t" else "a.csv", WRITERS[writer]([header, *rows], separator))
        expected = [dict(zip(header, row, strict=True)) for row in rows if any(row) and (row != header or not row[1:])]

        def read_records(file=file, **options):
            return [{**row.origin.columns, "text": row.error or row.text} for row in read_passages(file, **options)]

        caplog.clear()
        if (actual := read_records()) != expected:
            assert "--quoting" in f"{caplog.text} {actual}", file.read_text()
            assert read_records(quoting="none" if writer == "joined" else "csv") == expected
            ambiguous_count += 1
    assert ambiguous_count < 10


def test_merged_text_is_parsed_once(read_rows, tmp_path):
    book = Workbook()
    for row in ["rater", "text"], ["a", "It rains."], ["b"]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx") == [(1, "It rains.", {"rater": "a"}), (2, "", {"rater": "b"})]


@pytest.mark.parametrize("separator", [",", ";"])
def test_csv_lines_that_may_be_rows_or_one_cell_need_an_option(read_rows, save_file, separator):
    content = 'id,text\n1,"Stop.\n2,She stayed.\n3,He is 6 foot 2"\n4,"We won.\nThen, we left."\n'
    file = save_file("a.csv", content.replace(",", separator))
    ambiguous, last = (text for _, text, _ in read_rows(file))
    assert "--quoting none" in ambiguous
    assert last == f"We won.\nThen{separator} we left."
    assert [text for _, text, _ in read_rows(file, quoting="none")][:3] == ['"Stop.', "She stayed.", 'He is 6 foot 2"']
    assert read_rows(file, quoting="csv")[0][1].startswith("Stop.\n2")


@pytest.mark.parametrize("content", ["Thanks\nShe stayed at home.", "Ann,Thanks\nBob,She stayed at home."])
def test_a_header_without_a_known_name_gets_a_warning(read_rows, save_file, caplog, content):
    file = save_file("a.csv", content)
    assert read_rows(file, text_column="Thanks") == read_rows(file, header_row=1)
    assert not caplog.text
    assert [text for _, text, _ in read_rows(file)] == ["She stayed at home."]
    assert all(
        part in caplog.text for part in ["line 1: this row is taken as the header", "'Thanks'", "--header-row 0"]
    )


@pytest.mark.parametrize("name", ["text", "body"])
def test_a_narrower_table_is_not_skipped_as_a_title(read_rows, save_file, name):
    with pytest.raises(FileError, match="--header-row"):
        read_rows(save_file("a.csv", f"id,{name}\n1,He left.\n\nid,{name},g\n3,They lost.,a"))


@pytest.mark.parametrize("parts", ["NSANSA", "NANSA", "NSASA"])
def test_joined_survey_exports_give_only_answers(read_rows, save_file, parts):
    lines = {
        "N": "ResponseId,Q1\n",
        "S": 'Response ID,Why did you go?\n"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"\n',
        "A": "R_1,I went for the food.\n",
    }
    file = save_file("a.csv", "".join(map(lines.get, parts)))
    assert [text for _, text, _ in read_rows(file)] == ["I went for the food."] * 2


def test_letter_case_of_the_text_column_may_differ_between_sheets(read_rows, save_workbook):
    file = save_workbook(one=[["id", "text"], [1, "He left."]], two=[["id", "Text "], [2, "We won."]])
    assert [text for _, text, _ in read_rows(file)] == ["He left.", "We won."]
