"""Writing a corpus, a stream of batches or a stream of trees to a file."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from headspan.corpus import Corpus, Origin, Sentence
from headspan.errors import UsageError, check_choice
from headspan.files import PathName, batch_items
from headspan.formats.outputs import OUTPUT_FORMATS, OutputFormat, OutputWriter, get_output_format
from headspan.formats.records import ParsedSentence, collect_corpus
from headspan.trees import AnnotatedSentence, Tree, write_trees


def write_corpus(
    corpus: Corpus,
    target: PathName,
    *,
    output_format: OutputFormat | None = None,
    as_written: bool = False,
    keep_function_tags: bool = False,
    mark_heads: bool = False,
) -> None:
    """Write `corpus` in the format that the suffix of `target` names.

    Parquet keeps everything. JSON keeps all but crossing branches, and CoNLL-U also lacks traces.

    Args:
        corpus: The sentences. One without a tree has an entry too, such as a blank line.
        target: The file, which is replaced only once it is complete, or `-` for standard output.
        output_format: Overrides the suffix. The default for an unknown suffix is `brackets`.
        as_written: Whether the trees keep their traces, indices and ids. Only treebank formats can hold those.
        keep_function_tags: Whether the labels have their function tags, as in `NP-SBJ`.
        mark_heads: Whether the label of each head child ends in `-HD`, in brackets.

    Raises:
        FileError: The file can't be written.
        UsageError: The format is unknown or can't hold the trees, as CoNLL-U can't without heads.
    """
    if not isinstance(corpus, Corpus):
        raise UsageError(f"write_corpus takes a Corpus, not a {type(corpus).__name__}; see Corpus.from_sentences")
    options = {"as_written": as_written, "keep_function_tags": keep_function_tags, "mark_heads": mark_heads}
    write_batches([corpus], target, output_format=output_format, **options)


def write_batches(
    batches: Iterable[Corpus],
    target: PathName,
    *,
    output_format: OutputFormat | None = None,
    as_written: bool = False,
    keep_function_tags: bool = False,
    mark_heads: bool = False,
) -> None:
    """Write a stream of `batches` as `write_corpus` writes one. The first batch determines the input columns."""
    output_format = output_format or get_output_format(target)
    check_choice("format", output_format, OUTPUT_FORMATS)
    spec = OUTPUT_FORMATS[output_format]
    if as_written and not spec.keeps_traces:
        choices = ", ".join(name for name, other in OUTPUT_FORMATS.items() if other.keeps_traces)
        raise UsageError(f"{output_format} can't hold trees as they are written; choose from {choices}")
    writer = OutputWriter(output_format, mark_heads, as_written=as_written, keep_function_tags=keep_function_tags)
    writer.check_target(target)
    batches = map(remove_placeholders, batches)
    if (first := next(batches, None)) is None:
        writer.write(target, (), [])
    else:
        writer.write(target, first.column_names, chain([first], batches))


def remove_placeholders(corpus: Corpus) -> Corpus:
    """Return `corpus` without the rows that `open_corpus` gives for empty files."""
    is_placeholder = (corpus.sentences.numbers == 0) & (corpus.trees.lengths == 0) & ~corpus.sentences.is_failed
    return corpus[~is_placeholder] if is_placeholder.any() else corpus


def write_treebank(
    trees: Iterable[Tree | AnnotatedSentence],
    target: PathName,
    *,
    heads: bool = False,
    output_format: OutputFormat | None = None,
) -> None:
    """Write clean `trees`, whose function tags are beside their labels.

    Args:
        trees: The trees, with or without their files and lines.
        target: The file, or `-` for standard output.
        heads: Whether the label of each head child ends in `-HD`, in brackets.
        output_format: Overrides the suffix of `target`.
    """
    entries = (
        item if isinstance(item, AnnotatedSentence) else AnnotatedSentence("", line, item)
        for line, item in enumerate(trees, 1)
    )
    if (output_format := output_format or get_output_format(target)) == "brackets":
        write_trees((entry.tree for entry in entries), target, heads=heads)
        return

    def build_parses() -> Iterator[ParsedSentence]:
        for file, group in groupby(entries, lambda entry: entry.file):
            for number, entry in enumerate(group, 1):
                origin = Origin(file, entry.line, number, entry.line, starts_document=number == 1)
                yield ParsedSentence(origin, Sentence.from_tree(entry.tree))

    batches = map(collect_corpus, batch_items(build_parses(), 1000))
    write_batches(batches, target, output_format=output_format, mark_heads=heads)
