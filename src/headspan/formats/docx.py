"""The text of a Word document, from its XML. Unknown markup is transparent, so no text is lost inside it."""

import email
import email.policy
import logging
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from headspan.files import read_bytes
from headspan.formats.documents import decode_html, extract_html_blocks, number_paragraphs
from headspan.formats.input_file import InputFile
from headspan.formats.office import MAX_ARCHIVE, Package, get_attribute, get_local_name, wrap_decode_errors
from headspan.formats.passages import Passage
from headspan.text import TokenizerName

logger = logging.getLogger(__name__)

MAX_DOCX = 50_000_000
"""The maximum size of the markup, in bytes. A thousand pages in Word have about 10 million."""

# Deleted text, the guides above ruby text, and properties, which include tab stops.
_SKIPPED_TAGS = frozenset(["del", "moveFrom", "rt", "pPr", "rPr", "sdtPr"])
_LEADING_TEXTS = {
    **dict.fromkeys(["tab", "ptab"], " "),
    **dict.fromkeys(["br", "cr"], "\n"),
    "noBreakHyphen": "-",
    "den": "/",
    "sup": "^",
    "sub": "_",
    "rad": "√",  # the parts of an equation
}
_UNREAD_OBJECTS = {"chart": "a chart", "OLEObject": "an embedded object", "subDoc": "a linked subdocument"}
_SYMBOL_FONT = dict(
    zip(
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+-<=>£³´°±¹»®¬¥",
        "αβχδεφγηιϕκλμνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ+−<=>≤≥×°±≠≈→←∞",
        strict=True,
    )
)


def read_docx(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each paragraph, with tracked changes accepted and the notes at the end."""
    omissions: dict[str, None] = {}
    with wrap_decode_errors(file.path, "DOCX"):
        paragraphs = _DocumentReader(read_bytes(file.path, MAX_ARCHIVE), file.path, omissions).read_paragraphs()
    for omission in omissions:
        logger.warning("%s: the text of %s is left out", file.name, omission)
    return number_paragraphs(paragraphs, start)


class _DocumentReader:
    """Collects the paragraphs of one package, and adds a description of whatever it can't read to `omissions`."""

    def __init__(self, content: bytes, file: str, omissions: dict[str, None], *, is_embedded: bool = False) -> None:
        self._package = Package(content, file, "DOCX", MAX_DOCX)
        self._file, self._omissions, self._is_embedded = file, omissions, is_embedded
        self._main_part = self._package.find_main_part()
        self._relationships = self._package.read_relationships(self._main_part)
        self._paragraphs: list[str] = []
        self._fragments: list[str] = []
        self._floating_elements: list[Element] = []  # text boxes and diagrams, which follow their paragraph
        self._is_in_instruction: list[bool] = []  # for each open field
        self._note_keys: dict[tuple[str, str], None] = {}

    def read_paragraphs(self) -> list[str]:
        document = self._package.parse_part(self._main_part)
        if get_local_name(document.tag) != "document":
            raise ValueError(f"it holds a {get_local_name(document.tag)}, and no document")
        self._visit_blocks(document)
        notes = {
            (get_local_name(note.tag), get_attribute(note, "id")): note
            for kind, part in set(self._relationships.values())
            if kind in ("footnotes", "endnotes")
            for note in self._package.parse_part(part)
        }
        self._visit_blocks([notes[key] for key in self._note_keys if key in notes])
        return self._paragraphs

    def _visit_blocks(self, elements: Iterable[Element]) -> None:
        for element in elements:
            self._visit_element(element)
        self._end_paragraph()

    def _end_paragraph(self) -> None:
        self._paragraphs.append("".join(self._fragments))
        floating_elements, self._fragments, self._floating_elements = self._floating_elements, [], []
        for element in floating_elements:
            self._visit_blocks(element)

    def _add_text(self, text: str) -> None:
        if not any(self._is_in_instruction):
            self._fragments.append(text)

    def _visit_element(self, element: Element) -> None:
        tag, children, trailing_text = get_local_name(element.tag), list(element), ""
        if tag in _SKIPPED_TAGS or (tag == "tr" and element.find("{*}trPr/{*}del") is not None):
            return
        if tag == "t":
            self._add_text((element.text or "").replace("\n", " "))
        elif tag in _LEADING_TEXTS and (children or tag not in ("sup", "sub")):
            self._add_text(_LEADING_TEXTS[tag])
        elif tag == "d":  # an equation's brackets
            self._add_text(_get_property(element, "{*}dPr/{*}begChr", "("))
            trailing_text = _get_property(element, "{*}dPr/{*}endChr", ")")
        elif tag == "nary":
            self._add_text(_get_property(element, "{*}naryPr/{*}chr", "∫"))
        elif tag == "sym":
            self._add_symbol(get_attribute(element, "font"), int(get_attribute(element, "char"), 16))
        elif tag == "fldChar":
            if (drop_down := element.find("{*}ffData/{*}ddList")) is not None:
                self._add_selected_entry(drop_down)
            self._track_field(get_attribute(element, "fldCharType"))
        elif tag == "AlternateContent":  # its children are versions of the same content
            children = children[:1]
        elif tag == "txbxContent":
            self._floating_elements.append(element)
            return
        elif tag == "relIds" and (diagram := self._relationships.pop(get_attribute(element, "dm"), None)):
            self._floating_elements.append(self._package.parse_part(diagram.part))
        elif tag == "altChunk" and (chunk := self._relationships.pop(get_attribute(element, "id"), None)):
            self._paragraphs += self._read_chunk(chunk.part)
        elif tag in ("footnoteReference", "endnoteReference"):
            self._note_keys[tag.removesuffix("Reference"), get_attribute(element, "id")] = None
        elif tag in _UNREAD_OBJECTS:
            self._omissions[_UNREAD_OBJECTS[tag]] = None
        for child in children:
            self._visit_element(child)
        if trailing_text:
            self._add_text(trailing_text)
        if tag == "tc" or (tag == "p" and element.find("{*}pPr/{*}rPr/{*}del") is None):
            self._end_paragraph()

    def _add_symbol(self, font: str, code: int) -> None:
        symbol = _SYMBOL_FONT.get(chr(code & 0xFF)) if font == "Symbol" else None
        if symbol is None:
            self._omissions[f"a symbol in the font {font!r}"] = None
        self._add_text(symbol or " ")

    def _add_selected_entry(self, drop_down: Element) -> None:
        """A FORMDROPDOWN field stores the index of the selected entry instead of a result."""
        entries = [get_attribute(entry, "val") for entry in drop_down.findall("{*}listEntry")]
        index = int(_get_property(drop_down, "{*}result", _get_property(drop_down, "{*}default", "0")) or 0)
        if 0 <= index < len(entries):
            self._add_text(entries[index])
        elif entries:
            self._omissions[f"a drop-down field with the invalid index {index}"] = None

    def _track_field(self, boundary: str) -> None:
        """A field has an instruction, which may contain other fields and is not shown, and then its result."""
        if boundary == "begin":
            self._is_in_instruction.append(True)
        elif self._is_in_instruction:
            self._is_in_instruction[-1:] = [False] if boundary == "separate" else []

    def _read_chunk(self, part: str) -> Iterable[str]:
        """Return the paragraphs of a file that Word merges into the document when it opens it."""
        content, suffix = self._package.read_part(part), part.rpartition(".")[2].lower()
        if content.startswith(b"PK") and not self._is_embedded:
            return _DocumentReader(content, self._file, self._omissions, is_embedded=True).read_paragraphs()
        if suffix in ("mht", "mhtml"):
            body = email.message_from_bytes(content, policy=email.policy.default).get_body(("html",))
            return extract_html_blocks(body.get_content() if body else "", self._file)
        if suffix in ("htm", "html", "xhtml"):
            return extract_html_blocks(decode_html(content, self._file), self._file)
        if suffix == "txt":
            return decode_html(content, self._file).splitlines()
        self._omissions[f"the embedded file {part}"] = None
        return []


def _get_property(element: Element, path: str, default: str) -> str:
    return default if (setting := element.find(path)) is None else get_attribute(setting, "val")
