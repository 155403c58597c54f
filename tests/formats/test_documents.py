import zipfile

import pytest

from headspan.errors import FileError
from support import DATA

WORD_PAGE = """<html xmlns:o="urn:schemas-microsoft-com:office:office"><head>
<meta http-equiv=Content-Type content="text/html; charset=windows-1252"><title>Draft</title>
<!--[if gte mso 9]><xml><o:Author>Ada</o:Author></xml><![endif]--><style>p.MsoNormal {margin:0}</style></head>
<body><p class=MsoNormal>It’s <span class=SpellE>caf</span>é <del>hour</del><ins>time</ins>.<a
href="#_ftn1" name="_ftnref1"><span>[1]</span></a><a href="#_msocom_1">[A1]</a><o:p></o:p></p>
<p class=MsoNormal><o:p>&nbsp;</o:p></p>
<p class=MsoListParagraph><![if !supportLists]><span style='mso-list:Ignore'>1.&nbsp;</span><![endif]>We
go</p><div style='mso-element:comment-list'><p>Well put.</p></div></body></html>"""


@pytest.fixture
def list_texts(parse_to_records):
    return lambda *arguments: [sentence["error"] or sentence["text"] for sentence in parse_to_records(*arguments)]


@pytest.mark.parametrize("name", ["essay.docx", "essay.html"])
def test_a_file_saved_by_libreoffice(list_texts, name):
    """It has a page header, a heading, a footnote, a comment, a link, a line break, a list and a table."""
    assert list_texts(DATA / "office" / name) == [
        "My town",
        "The café is unusually old.",
        "It has a garden and\na well.",
        "we walk",
        "we swim",
        "it is warm",
        "it’s cheap",
        "Fish & chips cost < 5 pounds.",
        "It opened in 1850.",
    ]


def test_a_page_with_words_markup(list_texts, save_file):
    assert list_texts(save_file("a.htm", WORD_PAGE.encode("cp1252"))) == ["It’s café time.", "We go"]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<h1>we go</h1>we stay<div>we<i> all</i> left<p>we ran", ["we go", "we stay", "we all left", "we ran"]),
        ("<table><tr><th>one<td>two</table><ul><li>three<li>four", ["one", "two", "three", "four"]),
        ("<p>we\n\n  go<script>let a</script><!-- no --><span hidden>no</span>", ["we go"]),
        ("<p>we go<br><br>we stay", ["we go", "we stay"]),
        ("<pre>we go\n\nwe stay</pre>", ["we go", "we stay"]),
        ("<span>" * 3000 + "deep", ["deep"]),
        ("", []),
    ],
    ids=range(7),
)
def test_blocks_end_sentences(list_texts, save_file, page, expected):
    assert list_texts(save_file("a.html", page)) == expected


def test_ids_count_paragraphs_and_offsets_their_text(parse_to_records, save_file):
    sentences = parse_to_records(save_file("a.html", "<p>Hi. Bye.<p> <p>We go."))
    assert [(sentence["id"], sentence["start_char"]) for sentence in sentences] == [(1, 0), (1, 4), (2, 10)]


def test_a_page_in_an_encoding_that_it_does_not_declare(list_texts, save_file):
    file = save_file("a.html", b"<p>The caf\xe9 is shut.<p>We go.")
    assert "name its encoding with --encoding" in list_texts(file)[0]
    assert list_texts(file)[1] == "We go."
    assert list_texts(file, "--encoding", "latin-1")[0] == "The café is shut."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_page_in_unicode(list_texts, save_file, encoding):
    assert list_texts(save_file("a.html", "<p>The café \ufffd is shut.".encode(encoding))) == [
        "The café \ufffd is shut."
    ]


@pytest.fixture
def read_paragraphs(read_passages):
    return lambda file, **options: [passage.text for passage in read_passages(file, **options)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("field.docx", ["The results are shown in Table 1 and were checked by Ann Lee."]),
        ("math.docx", ["We assume that x is small."]),
        ("altchunk.docx", ["Before it.", "The boat was sold."]),
        ("breaks.docx", ["The boat left\nChapter two", "It was late\nwe slept", "Name Date"]),
        ("latin1.html", ["We don’t care."]),
        ("late-charset.html", ["The café’s owner left."]),
        ("declared.xhtml", ["The café owner left."]),
        ("script.xhtml", ["The owner left."]),
    ],
)
def test_a_document_gives_all_of_its_text(read_paragraphs, caplog, name, expected):
    assert read_paragraphs(DATA / "faults" / name) == expected
    assert not caplog.text


def test_fields_equations_and_text_boxes_saved_by_libreoffice(read_paragraphs):
    """It also has tracked changes, an endnote, a page break, a tab, ruby text and a non-breaking hyphen."""
    assert read_paragraphs(DATA / "office/report.docx") == [
        "Table 1",
        "The results are in Table 1.",
        "We took the new boat.",
        "We assume that x/2 is small.",
        "The box stands here.",
        "This is in a box.",
        "Name Date",
        "We saw Tokyo on a well-known tour.",
        "It was red.",
    ]


@pytest.fixture
def save_document(tmp_path):
    """Write a DOCX file whose `body` has no namespace prefixes, and whose relationships are named as its `parts`."""

    def format_relationships(kind, names):
        entries = "".join(f'<Relationship Id="{name}" Type="x/{kind}" Target="{name}"/>' for name in names)
        return f"<Relationships>{entries}</Relationships>"

    def save(body, parts=(), encoding="utf-8"):
        with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
            archive.writestr("_rels/.rels", format_relationships("officeDocument", ["/word/main.xml"]))
            archive.writestr("word/_rels/main.xml.rels", format_relationships("part", parts))
            archive.writestr("word/main.xml", f'<document xmlns="w"><body>{body}</body></document>'.encode(encoding))
            for name in parts:
                archive.writestr(f"word/{name}", parts[name])
        return tmp_path / "a.docx"

    return save


def format_field(instruction, result):
    begin, separate, end = (f'<fldChar fldCharType="{kind}"/>' for kind in ("begin", "separate", "end"))
    return f"{begin}{instruction}{separate}<t>{result}</t>{end}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p><dir><t>a </t></dir><sdt><sdtContent><t>é </t></sdtContent></sdt><new><t>c</t></new></p>", ["a é c"]),
        (f"<p>{format_field(format_field('<instrText>X</instrText>', 'inner'), 'shown')}</p>", ["shown"]),
        ("<p><pPr><rPr><del/></rPr></pPr><t>one </t></p><p><t>paragraph</t></p>", ["one paragraph"]),
        ("<tr><trPr><del/></trPr><tc><p><t>no</t></p></tc></tr><p><moveFrom><t>no</t></moveFrom></p>", []),
        ("<p><d><e><t>x</t></e></d><sup><t>2</t></sup><sym font='Symbol' char='F061'/></p>", ["(x)^2α"]),
    ],
    ids=["unknown", "nested-field", "deleted-break", "deleted-row", "equation"],
)
def test_words_markup(read_paragraphs, save_document, body, expected, encoding):
    assert read_paragraphs(save_document(body, encoding=encoding)) == expected


def test_embedded_parts_are_read_or_named(read_paragraphs, save_document, caplog):
    parts = {"a.docx": (DATA / "faults/math.docx").read_bytes(), "b.txt": "We go.", "c.rtf": "{\\rtf1 Lost}"}
    body = "".join(f'<altChunk id="{name}"/>' for name in parts) + '<p><chart/><relIds dm="d.xml"/></p>'
    file = save_document(body, parts | {"d.xml": "<dataModel><t><p><t>A diagram</t></p></t></dataModel>"})
    assert read_paragraphs(file) == ["We assume that x is small.", "We go.", "A diagram"]
    assert "the text of the embedded file word/c.rtf is left out" in caplog.text
    assert "the text of a chart is left out" in caplog.text


@pytest.mark.parametrize(
    ("name", "page", "expected"),
    [
        ("a.html", b"<meta charset=us-ascii><p>don\x92t", ["don’t"]),
        ("a.html", b"<!-- <meta charset=koi8-r> --><meta charset=utf-16><p>caf\xc3\xa9", ["café"]),
        ("a.html", b"\xef\xbb\xbf<meta charset=latin1><p>caf\xc3\xa9", ["café"]),
        ("a.html", b"<svg><title>no</title><text>A label</text></svg>", ["A label"]),
        ("a.xhtml", b"<html><head><title/></head><p><![CDATA[a <b]]>&nbsp;c<br/>d</p></html>", ["a <b\xa0c\nd"]),
    ],
    ids=range(5),
)
def test_a_page_is_read_as_in_a_browser(read_paragraphs, save_file, name, page, expected):
    assert read_paragraphs(save_file(name, page)) == expected


@pytest.mark.parametrize("tag", ["<p><font size={}>a", "<div id={}>"])
def test_a_page_of_unclosed_tags_is_refused(read_paragraphs, save_file, tag):
    with pytest.raises(FileError, match=r"line 1: too many tags such as <(font|div)> are unclosed"):
        read_paragraphs(save_file("a.html", "".join(map(tag.format, range(6000)))))


def test_markdown_gives_its_prose(read_paragraphs):
    assert read_paragraphs(DATA / "faults/answer.md") == [
        "Installing the client",
        "The client retries failed requests and logs each error, but it does not cache results. "
        "See the guide for details.",
        "Steps",
        "Install the package with pip install foo-bar.",
        "Create a config file",
        "Run the server: this starts two workers.",
        "Fast startup",
        "Low memory use",
        "Works on ARM",
        *["Option", "Default", "timeout", "30 seconds"],
        "Note: The server must be running before the client connects.",
        "Call client.get(url, retries=3) when the first request fails.",
    ]


def test_common_extensions_of_markdown(read_paragraphs, save_file):
    text = "---\ntitle: No\n---\n- [x] We go.[^1]\n\n![no](a.png)\n\n    code\n\n[^1]: Soon."
    assert read_paragraphs(save_file("a.md", text)) == ["We go.", "Soon."]


@pytest.mark.parametrize("suffix", ["md", "Rmd", "qmd"])
@pytest.mark.parametrize("name", ["style", "script", "TITLE", "textarea", "template"])
@pytest.mark.parametrize("ending", ["", "<{0} hidden>\nno\n</{0}>"])
def test_an_unclosed_tag_in_markdown_is_text(read_paragraphs, save_file, suffix, name, ending):
    text = f"Use the <{name}> tag.\n\n::: note\nThe *end* <del>no</del>came.\n:::\n\n```{{r}}\nx <- 1\n```\n\n"
    file = save_file(f"a.{suffix}", text + ending.format(name))
    assert read_paragraphs(file) == [f"Use the <{name}> tag.", "The end came."]


def test_an_unclosed_tag_starts_no_html_block_in_markdown(read_paragraphs, save_file):
    file = save_file("a.md", "<style> is a tag, like `<title>`.\n\nThe *end* came.")
    assert read_paragraphs(file) == ["<style> is a tag, like <title>.", "The end came."]


def test_inline_block_styles_and_srcdoc_frames(read_paragraphs, save_file):
    page = (
        '<span style="display:block">Left</span>Right<b style="display:inline-block">most</b>'
        '<iframe srcdoc="<p>Inner">no</iframe>End<iframe hidden srcdoc="no"></iframe>'
    )
    assert read_paragraphs(save_file("a.html", page)) == ["Left", "Rightmost", "Inner", "End"]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("", "tea"), ('<default val="1"/>', "milk"), ('<result val="0"/><default val="1"/>', "tea")],
)
def test_a_drop_down_gives_its_selected_entry(read_paragraphs, save_document, setting, expected):
    drop_down = f'<ffData><ddList>{setting}<listEntry val="tea"/><listEntry val="milk"/></ddList></ffData>'
    body = f'<p><t>I chose </t><fldChar fldCharType="begin">{drop_down}</fldChar><fldChar fldCharType="end"/></p>'
    assert read_paragraphs(save_document(body)) == [f"I chose {expected}"]
