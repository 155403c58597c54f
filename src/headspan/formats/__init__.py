"""The input and output formats.

`open_corpus` reads any input as batches of a `Corpus`, by the table `INPUT_FORMATS`. It parses text through a
`PassageReader`. `write_batches` and `OutputWriter` write the formats of the table `OUTPUT_FORMATS`.
"""

from headspan.formats.corpus_reader import CorpusReader, open_corpus
from headspan.formats.input_formats import InputFormat
from headspan.formats.json_output import format_json_line, to_dict
from headspan.formats.loading import TreebankOptions, read_corpus, read_entries, read_tree_batches, read_trees
from headspan.formats.options import ReadOptions
from headspan.formats.outputs import OutputFormat, OutputWriter, get_output_format
from headspan.formats.passage_reader import PassageReader
from headspan.formats.phrase_rows import to_rows
from headspan.formats.records import InputSentence, ParsedSentence
from headspan.formats.writing import write_batches, write_corpus, write_treebank

__all__ = [
    "CorpusReader",
    "InputFormat",
    "InputSentence",
    "OutputFormat",
    "OutputWriter",
    "ParsedSentence",
    "PassageReader",
    "ReadOptions",
    "TreebankOptions",
    "format_json_line",
    "get_output_format",
    "open_corpus",
    "read_corpus",
    "read_entries",
    "read_tree_batches",
    "read_trees",
    "to_dict",
    "to_rows",
    "write_batches",
    "write_corpus",
    "write_treebank",
]
