"""TIGER-XML and Alpino XML.

Each sentence is parsed separately, so that one which is not well-formed invalidates no other. No DTD is read, so
nothing is fetched, and no entity is expanded.
"""

import html
import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from headspan.errors import FileError
from headspan.trees.formats.graphs import GraphNode, GraphTree, build_graph_tree
from headspan.trees.formats.results import TreeRecord, TreeResult, catch_file_error
from headspan.trees.layout import NumberedLines

_SENTENCE = re.compile(r"<(?:graph|alpino_ds)[\s>]")
_MARKUP = re.compile(r"<!--|</(?:graph|alpino_ds)\s*>|<(?:graph|alpino_ds)(?![^\s>])(?![^<>]*/>)")
_BEFORE_MARKUP = re.compile(f"(?={_MARKUP.pattern})")
_CORPUS = re.compile(r"<(/?)(?:corpus|subcorpus|alpino)(?![^\s>])(?![^<>]*/>)")
_NAMED_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z]\w*;")
_SENTENCE_ID = re.compile(r"""<s\s(?:[^<>]*\s)?(?:xml:)?id\s*=\s*(["'])(?P<id>[^<]*?)\1""")
_MAX_PREFIX_LENGTH = 2000  # characters before a `<graph>` in which its `<s>` tag is sought


def read_xml(lines: Iterable[str], file: str) -> Iterator[TreeResult]:
    """Read each sentence among `lines`, or an error that names `file` if it is malformed."""
    parts = ((number, part) for number, line in enumerate(lines, 1) for part in _BEFORE_MARKUP.split(line))
    numbered_parts = NumberedLines(parts, file, _SENTENCE)
    buffer, prefix, first_line, open_corpus_count = list[str](), "", 0, 0
    for number, part in numbered_parts:
        tag = markup[0] if (markup := _MARKUP.match(part)) else ""
        if tag == "<!--":
            if error := numbered_parts.skip_comment(number, tag, part.removeprefix(tag)):
                yield error
            continue
        if tag.startswith("</"):
            if buffer:
                yield catch_file_error(_read_sentence, "".join([*buffer, tag]), prefix, file, first_line)
            else:
                yield FileError(file, number, "the sentence that ends here has no opening tag")
            buffer, prefix = [], ""
        elif tag:
            if buffer:
                yield FileError(file, first_line, f"this sentence is never closed: another begins on line {number}")
                prefix = "".join(buffer)[-_MAX_PREFIX_LENGTH:]
            buffer, first_line = [part], number
        elif buffer:
            buffer.append(part)
        if not buffer:
            prefix = (prefix + part)[-_MAX_PREFIX_LENGTH:]
            open_corpus_count += sum(-1 if slash else 1 for slash in _CORPUS.findall(part))
    if buffer:
        yield FileError(file, first_line, "the file ends inside this sentence")
    elif open_corpus_count > 0:
        yield FileError(file, number, "the file ends here, though its corpus is not closed")
    numbered_parts.warn_of_skipped_trees()


def _read_sentence(text: str, prefix: str, file: str, line: int) -> TreeRecord:
    """Read one element from its `text`. TIGER-XML has the sentence's id in `prefix`, the text before the element."""
    try:
        element = fromstring(text)
    except UnicodeEncodeError as error:
        raise FileError(file, line + text.count("\n", 0, error.start), "this is no character of XML") from None
    except ParseError as error:
        message = f"this is not well-formed XML ({expat.ErrorString(error.code)})"
        if entity := _NAMED_ENTITY.search(text.split("\n")[error.position[0] - 1]):
            message = f"the entity {entity[0]} is not predefined in XML, and no entity is expanded"
        raise FileError(file, line + error.position[0] - 1, message) from None
    if element.tag == "graph":
        ids = [html.unescape(match["id"]) for match in _SENTENCE_ID.finditer(prefix)]
        return TreeRecord(line, _read_tiger(element, file, line), ids[-1] or None if ids else None)
    sentence_id = next((sentence.get("sentid") for sentence in element.findall("sentence")), None)
    return TreeRecord(line, _read_alpino(element, file, line), sentence_id or element.get("id") or None)


def _read_tiger(graph: Element, file: str, line: int) -> GraphTree:
    terminals, phrases = list(graph.iter("t")), list(graph.iter("nt"))
    nodes = {
        leaf.get("id"): GraphNode(
            leaf.get("pos", ""), None, leaf.get("word", ""), position, leaf.get("lemma"), leaf.get("morph")
        )
        for position, leaf in enumerate(terminals)
    }
    nodes |= {phrase.get("id"): GraphNode(phrase.get("cat") or "X", features=phrase.get("morph")) for phrase in phrases}
    top_nodes = dict(nodes)
    for phrase in phrases:
        for edge in phrase.iter("edge"):
            if (child := top_nodes.pop(name := edge.get("idref"), None)) is None:
                raise FileError(file, line, f"the node {name!r} {'has two parents' if name in nodes else 'is missing'}")
            child.edge = edge.get("label")
            nodes[phrase.get("id")].children.append(child)
    return build_graph_tree(list(top_nodes.values()), len(terminals), file, line)


def _read_alpino(sentence: Element, file: str, line: int) -> GraphTree:
    nodes = {
        element: GraphNode((element.get("cat") or "X").upper(), element.get("rel")) for element in sentence.iter("node")
    }
    leaves = [element for element in nodes if "word" in element.attrib]
    if (leaf := next((leaf for leaf in leaves if not leaf.get("begin", "").isdecimal()), None)) is not None:
        raise FileError(file, line, f"the word {leaf.get('word')!r} has begin={leaf.get('begin')!r}, expected a number")
    ranks = {begin: rank for rank, begin in enumerate(sorted(int(leaf.attrib["begin"]) for leaf in leaves))}
    for leaf in leaves:
        tag, position = leaf.get("pt") or leaf.get("pos", ""), ranks[int(leaf.attrib["begin"])]
        nodes[leaf] = GraphNode(tag, leaf.get("rel"), leaf.get("word"), position, leaf.get("lemma"), leaf.get("postag"))
    for element, node in nodes.items():
        node.children = [nodes[child] for child in element.findall("node")] if node.word is None else []
    return build_graph_tree([nodes[top] for top in sentence.findall("node")], len(leaves), file, line)
