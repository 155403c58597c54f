"""The text of HTML and Markdown documents, in which a paragraph, a heading, a list item or a cell ends a sentence."""

import codecs
import html
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import webencodings

from headspan.errors import FileError
from headspan.files import DEFAULT_ENCODING, UNDECODABLE, get_display_name, get_format_suffix, read_bytes
from headspan.files.reading import BAD_BYTE, decode_chunks
from headspan.formats.input_file import InputFile
from headspan.formats.passages import Passage
from headspan.text import TokenizerName
from headspan.text.paragraphs import is_blank

if TYPE_CHECKING:
    from markdown_it.rules_core import StateCore

MAX_HTML = 50_000_000
"""The maximum size of a page, in bytes."""
MAX_OPEN_ELEMENTS = 5000
"""The maximum number of unclosed elements, over which the time of parsing HTML grows quadratically."""
MAX_OPEN_FORMATS = 100
"""The maximum number of distinct unclosed formatting tags, each of which HTML copies into every later paragraph."""

_BLOCK_TAGS = frozenset(
    """address article aside blockquote button caption center dd details dialog div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol option p pre section summary table td
    text textarea th tr ul xmp""".split()  # noqa: SIM905
)
_INVISIBLE_TAGS = frozenset(
    """annotation annotation-xml datalist del desc head iframe metadata noembed noframes noscript rp rt script style
    template title""".split()  # noqa: SIM905
)
_FORMATTING_TAGS = frozenset("b big code em font i s small strike strong tt u".split())  # noqa: SIM905
# Elements that have no end tag, or that the next of their kind closes.
_UNNESTED_TAGS = frozenset(
    """a area base br col dd dt embed hr img input li link meta option p param source tbody td th tr track
    wbr""".split()  # noqa: SIM905
)
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s<>/]*+)([^<>]*+)>")
_EMPTY_ELEMENT = re.compile(r"<(?!br\b)([a-zA-Z][^\s<>/]*+)([^<>]*+)(?<=/)>")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*+=[\s"']*+([\w.:-]++)""", re.IGNORECASE
)
_BAD_BYTE_PLACEHOLDER = "\U0010fffd"  # for private use; the HTML parser accepts no surrogates
# Word also marks list numbers and comments with a style.
_NO_DISPLAY = re.compile(r"display\s*+:\s*+none|mso-list:\s*+ignore|mso-element:\s*+comment", re.IGNORECASE)
_BLOCK_DISPLAY = re.compile(r"(?<![\w-])display\s*+:\s*+(?:block|flex|flow-root|grid|list-item|table)", re.IGNORECASE)
_WHITE_SPACE = re.compile(r"[ \t\n\r\f]+")
_SPACES = re.compile(r" ++(?:\n *+)?|\n *+")
# The links to a footnote and back, as mammoth, Word and LibreOffice write them.
_NOTE_LINK = re.compile(
    r"#(?:(?:foot|end)note-(?:ref-)?\d+|_(?:ftn|edn|msocom_)(?:ref)?\d+|sd(?:foot|end)note\d+(?:sym|anc))"
)
# Common extensions of Markdown: front matter, footnote marks, the check boxes of task lists, and Quarto's divs.
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n(?=[\w-]++ ?[:=]).*?\n\1\n", re.DOTALL)
_MARKDOWN_MARKS = re.compile(r"\[\^[\w-]++\](?::(?= ))?|(?<=[-*+] )\[[ xX]\] |^:::.*", re.MULTILINE)
# Without its end tag, such an element hides the following text, or turns the following markup into text.
_OPAQUE_NAMES = "|".join(sorted((_INVISIBLE_TAGS - {"rp", "rt"}) | {"plaintext", "select", "textarea", "xmp"}))
_OPAQUE_TAG = re.compile(rf"<(/?)({_OPAQUE_NAMES})(?=[\s>])", re.IGNORECASE | re.ASCII)
_LESS_THAN_PLACEHOLDER = "\U0010fffc"  # for private use


def read_html(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each paragraph of a page."""
    if file.is_text:
        page = "".join(file.read_lines(raw=True))
    else:
        page = decode_html(read_bytes(file.path, MAX_HTML), file.path, file.options.encoding)
    is_xml = get_format_suffix(file.path) == ".xhtml"
    return number_paragraphs(extract_html_blocks(page, file.path, is_xml=is_xml), start)


def read_markdown(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each paragraph of CommonMark with tables, except for blocks of code."""
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    for rule in ("fence", "code_block"):
        markdown.add_render_rule(rule, lambda *_: "<hr>")
    markdown.normalizeLink = lambda _: ""  # type: ignore[method-assign, assignment]
    text = _MARKDOWN_MARKS.sub("", _FRONT_MATTER.sub("", "".join(file.read_all_lines())))
    closed_names = {name.lower() for slash, name in _OPAQUE_TAG.findall(text) if slash}
    text = _OPAQUE_TAG.sub(
        lambda match: match[0] if match[2].lower() in closed_names else _LESS_THAN_PLACEHOLDER + match[2], text
    )
    markdown.core.ruler.push("unclosed_tags", _escape_unclosed_tags)
    page = markdown.render(text).replace(_LESS_THAN_PLACEHOLDER, "&lt;")
    return number_paragraphs(extract_html_blocks(page, file.path), start)


def _escape_unclosed_tags(state: "StateCore") -> None:
    """Convert to text each inline `_OPAQUE_TAG` whose end tag is not in the same paragraph."""
    for block in state.tokens:
        closed_names = set[str]()
        for token in reversed(block.children or []):
            if token.type == "html_inline" and (match := _OPAQUE_TAG.match(token.content)):
                if match[1]:
                    closed_names.add(match[2].lower())
                elif match[2].lower() not in closed_names:
                    token.type = "text"


def decode_html(content: bytes, file: str, encoding: str = DEFAULT_ENCODING) -> str:
    """Decode a page by its byte-order mark, or else by `encoding` if that is given, its declaration, or as UTF-8."""
    if encoding == DEFAULT_ENCODING and (match := _DECLARED_CHARSET.search(_COMMENT.sub(b"", content))):
        declared = webencodings.lookup(match[1].decode())
        # A declaration that could be read as ASCII is not in UTF-16. Two of the standard's encodings are no codecs.
        if declared and not declared.name.startswith(("utf-16", "x-user", "replacement")):
            encoding = codecs.lookup(declared.codec_info.name).name
    return "".join(decode_chunks([content], file, encoding))


def number_paragraphs(texts: Iterable[str], start: Passage) -> Iterator[Passage]:
    """Yield a passage for each paragraph, numbered from 1. Offsets count as if blank lines joined the paragraphs."""
    start_char = 0
    paragraphs = (_SPACES.sub(lambda match: match[0].strip(" ") or " ", text).strip() for text in texts)
    for number, text in enumerate((text for text in paragraphs if not is_blank(text)), 1):
        yield start._replace(origin=start.origin._replace(line=number, id=number), text=text, start_char=start_char)
        start_char += len(text) + 2


def extract_html_blocks(page: str, file: str, *, is_xml: bool = False) -> Iterator[str]:
    """Yield the text between consecutive block boundaries of `page`, as a browser renders it.

    Raises:
        FileError: The page exceeds `MAX_OPEN_ELEMENTS` or `MAX_OPEN_FORMATS`, or its frames exceed `MAX_HTML`.
    """
    from selectolax.lexbor import LexborHTMLParser, LexborNode

    if is_xml or page.startswith("<?xml"):
        page = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", _CDATA.sub(lambda match: html.escape(match[1]), page))
    _check_nesting(page, file)
    root, fragments = LexborHTMLParser(UNDECODABLE.sub(_BAD_BYTE_PLACEHOLDER, page)).root, list[str]()
    pending: list[tuple[LexborNode | None, bool]] = [(None, False), (root, False)]
    frame_size = 0
    while pending:
        node, is_preformatted = pending.pop()
        if node is None:  # the boundary of a block
            yield "".join(fragments).replace(_BAD_BYTE_PLACEHOLDER, BAD_BYTE)
            fragments = []
        elif node.tag == "-text":
            fragments.append(node.text() if is_preformatted else _WHITE_SPACE.sub(" ", node.text()))
        elif node.tag == "br":
            fragments.append("\n")
        elif node.tag == "iframe" and (frame := node.attributes.get("srcdoc")) and not _is_hidden(node.attributes):
            if (frame_size := frame_size + len(frame)) > MAX_HTML:  # a nested frame is parsed once at each depth
                raise FileError(get_display_name(file), None, f"the srcdoc frames exceed {MAX_HTML:,} characters")
            _check_nesting(frame, file)
            pending += [(None, False), (LexborHTMLParser(frame).root, False), (None, False)]
        elif node.is_element_node and node.tag not in _INVISIBLE_TAGS and not _is_hidden(node.attributes):
            is_block = node.tag in _BLOCK_TAGS or bool(_BLOCK_DISPLAY.search(node.attributes.get("style") or ""))
            boundary = [(None, False)] * is_block
            children = [(child, is_preformatted or node.tag == "pre") for child in node.iter(include_text=True)]
            pending += [*boundary, *reversed(children), *boundary]


def _check_nesting(page: str, file: str) -> None:
    open_counts, element_count = dict[str, int](), 0
    format_stacks, format_counts = dict[str, list[str]](), dict[str, int]()
    for match in _TAG.finditer(page):
        is_end, name = match[1], match[2].lower()
        if name in ("td", "th"):  # a cell closes the formatting tags of the previous cell
            format_stacks, format_counts = {}, {}
        if name in _UNNESTED_TAGS or (is_end and not open_counts.get(name)):
            continue
        open_counts[name] = open_counts.get(name, 0) + (change := -1 if is_end else 1)
        element_count += change
        if name in _FORMATTING_TAGS and not is_end:
            format_stacks.setdefault(name, []).append(match[0])
            format_counts[match[0]] = format_counts.get(match[0], 0) + 1
        elif format_stacks.get(name):
            tag = format_stacks[name].pop()
            format_counts[tag] -= 1
            if not format_counts[tag]:
                del format_counts[tag]
        if element_count > MAX_OPEN_ELEMENTS or len(format_counts) > MAX_OPEN_FORMATS:
            limits = f"{MAX_OPEN_ELEMENTS:,} elements, or {MAX_OPEN_FORMATS} different formatting tags"
            line = page.count("\n", 0, match.start()) + 1
            raise FileError(
                get_display_name(file), line, f"too many tags such as <{name}> are unclosed: the limit is {limits}"
            )


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    link, style = attributes.get("href") or "", attributes.get("style") or ""
    is_margin = attributes.get("title") in ("header", "footer")  # of a page, as LibreOffice saves it
    return is_margin or "hidden" in attributes or bool(_NOTE_LINK.fullmatch(link) or _NO_DISPLAY.search(style))
