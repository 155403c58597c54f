"""Distillation: annotating sentences with a trained model, as training data for another.

The teacher's parses are stored in the user's cache, a few thousand sentences per file, keyed by a checksum of the model
and the words. An interrupted run and a second student reuse them.
"""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from headspan.corpus import Sentence
from headspan.errors import FileError, HeadspanError
from headspan.files import compute_files_checksum, find_files, read_lines, write_text
from headspan.models import read_config
from headspan.models.catalog import get_cache_directory, resolve_model_directory
from headspan.models.config import CONFIG_FILE
from headspan.parsing import Parser, load
from headspan.parsing.parser import group_into_chunks
from headspan.reports.progress import ProgressLine
from headspan.training.settings import Settings
from headspan.trees import UD, AnnotatedSentence, Tree
from headspan.trees.annotated import GoldTraces

FORMAT_VERSION = 1

Words = Sequence[str]


class Teacher:
    """A model as a source of annotation. Its weights are loaded only when text must be tokenized or parsed.

    Args:
        model: The model's name or directory.
        settings: The run's settings, for `encoding`, `max_words`, `threads` and `device`.
        progress: The progress display.

    Raises:
        ModelError: If the model is missing, or its configuration is invalid.
    """

    def __init__(self, model: str, settings: Settings, progress: ProgressLine) -> None:
        self._directory, self._settings, self._progress = resolve_model_directory(model), settings, progress
        self.config = read_config(self._directory)

    @cached_property
    def _parser(self) -> Parser:
        options = self._settings.model_dump(include={"max_words", "threads", "device"})
        return load(self._directory, keep_function_tags=True, **options)

    @cached_property
    def _checksum(self) -> str:
        return compute_files_checksum([self._directory / name for name in (CONFIG_FILE, *self.config.files)])

    def read_sentences(self, files: Sequence[str], is_included: Callable[[Words], bool]) -> list[Words]:
        """Split raw text into sentences and words.

        Args:
            files: Files, directories or globs. Each line is a paragraph.
            is_included: The filter for the words of each line, and then for those of each distinct sentence.

        Returns:
            The words of each distinct sentence of at most `max_words` words.

        Raises:
            FileError: If a file can't be read.
        """
        lines = (line for file in find_files(files) for line in read_lines(file, self._settings.encoding))
        lines = (line for line in lines if line.strip() and is_included(line.split()))
        sentences = (request.sentence for line in lines for request in self._parser.requests_of(line))
        distinct = dict.fromkeys(tuple(map(sys.intern, sentence.words)) for sentence in sentences if not sentence.error)
        return list(filter(is_included, distinct))

    def parse(self, sentences: Iterable[Words]) -> Iterator[AnnotatedSentence | None]:
        """Parse sentences without the cache.

        Args:
            sentences: The words of each sentence.

        Returns:
            For each sentence, its UD, lemmas, features and traces, and its tree, with function tags in the labels and
            head children set; or None if it can't be parsed.
        """
        return (
            AnnotatedSentence(
                "",
                0,
                parsed.tree,
                ud=parsed.ud,
                traces=self._get_traces(parsed),
                lemmas=parsed.lemmas,
                features=parsed.features,
            )
            if parsed.tree
            else None
            for parsed in self._parser.parse_tokens_many(sentences)
        )

    def _get_traces(self, parsed: Sentence) -> GoldTraces | None:
        if (layer := self.config.layers.traces) is None:
            return None
        brackets = parsed.trace_annotation.brackets if parsed.trace_annotation else str(parsed.tree)
        return GoldTraces(brackets, has_indices=bool(layer.links))

    def parse_cached(self, sentences: Sequence[Words]) -> Iterator[AnnotatedSentence | None]:
        """Parse sentences, reading and updating the cache.

        Args:
            sentences: The words of each sentence.

        Yields:
            The same values as `parse`.

        Raises:
            FileError: If the cache can't be written.
        """
        chunks = list(group_into_chunks(sentences, len))
        with self._progress.show_bar(len(chunks), 0):
            for chunk_index, chunk in enumerate(chunks):
                self._progress.update(chunk_index, f"The teacher parses  {chunk_index:,}/{len(chunks):,}")
                key = hashlib.sha256(json.dumps([FORMAT_VERSION, self._checksum, chunk]).encode()).hexdigest()
                file = get_cache_directory() / "parses" / f"{key[:32]}.json.gz"
                yield from _read_cache(file, chunk) or _write_cache(file, list(self.parse(chunk)))


def _write_cache(file: Path, parses: list[AnnotatedSentence | None]) -> list[AnnotatedSentence | None]:
    """Store and return `parses`. A tree is its nodes in postorder: a tag, or (label, child count, head child)."""

    def flatten_tree(node: Tree, children: list[list[object]]) -> list[object]:
        encoded = node.label if node.is_preterminal else (node.label, len(children), node.head_child)
        return [*(part for child in children for part in child), encoded]

    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the text may be confidential
        records = [
            parse and (parse.tree.fold(flatten_tree), parse.ud, parse.traces, parse.lemmas, parse.features)
            for parse in parses
        ]
        write_text(file, json.dumps(records))
    except (OSError, FileError) as error:
        raise FileError(
            file.parent, None, f"the teacher's parses can't be cached: {error}; set HEADSPAN_CACHE"
        ) from None
    return parses


def _read_cache(file: Path, sentences: list[Words]) -> list[AnnotatedSentence | None]:
    """Return the cached parses of `sentences`, or an empty list if `file` is missing or corrupt."""

    def decode_parse(
        words: Words,
        nodes: list[str | tuple[str, int, int]],
        ud: list[list[str]] | None,
        traces: tuple[str, bool] | None = None,
        lemmas: list[str] | None = None,
        features: list[str] | None = None,
    ) -> AnnotatedSentence:
        stack, leaves = list[Tree](), iter(words)
        for node in nodes:
            if isinstance(node, str):
                stack.append(Tree(sys.intern(node), word=next(leaves)))
            else:
                stack[-node[1] :] = [Tree(sys.intern(node[0]), stack[-node[1] :], head_child=node[2])]
        sentence = AnnotatedSentence("", 0, stack[0], ud=UD(*map(_intern_strings, ud)) if ud else None)
        return sentence._replace(
            lemmas=_intern_strings(lemmas), features=_intern_strings(features), traces=traces and GoldTraces(*traces)
        )

    with suppress(HeadspanError, ValueError):
        stored = json.loads("".join(read_lines(file)))
        return [encoded and decode_parse(words, *encoded) for words, encoded in zip(sentences, stored, strict=True)]
    return []


def _intern_strings(values: Sequence[object] | None) -> Any:
    return values and tuple([sys.intern(value) if isinstance(value, str) else value for value in values])
