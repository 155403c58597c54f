"""The spaCy pipeline component, which parses the existing tokens and sentences of a `Doc`."""

import json
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from spacy.language import Language
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, Span

from headspan.errors import UsageError
from headspan.files import PathName, make_directory, read_versioned_json, write_text
from headspan.integrations.spacy_attributes import (
    find_foreign_values,
    get_word_tokens,
    has_noun_chunks,
    register_attributes,
    register_noun_chunker,
    store_parses,
)
from headspan.models.catalog import is_on_hub, load_catalog
from headspan.models.runtimes import FORKED_GPU_MESSAGE, GRAPH_RUNTIME
from headspan.parsing import Parser, Sentence, load
from headspan.parsing.parser import group_into_chunks
from headspan.trees import Tree

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

_RECORD_FILE = "component.json"
_MODEL_DIRECTORY = "model"
# Excludes a run's checkpoint, which is large, and its record, which contains local paths.
_MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors", "*.onnx", "README.md")
_TOKEN_ATTRIBUTES = ("tag_", "pos_", "lemma_", "morph")

_Parsed = Sequence[tuple[Span, Sentence]]


class Component:
    """Parses each sentence of a `Doc`, and sets the token annotation that no previous component has set.

    Args:
        model: An installed model's name, a model directory, or `hf:owner/name[@revision]`.
        nlp: The pipeline.
        device: `auto`, `cpu`, `cuda`, `cuda:1` and so on.
        threads: The number of CPU threads, or None for one per core.
        prefix: The prefix of the extension attributes' names.
        keep_tags: Whether the tags that other components have set go into the tree.
    """

    def __init__(
        self, model: str, nlp: Language, *, device: str, threads: int | None, prefix: str, keep_tags: bool
    ) -> None:
        register_attributes(prefix)
        register_noun_chunker(nlp.vocab, prefix, nlp)
        self._model, self._device, self._threads, self._prefix = model, device, threads, prefix
        self._keep_tags, self._process_id = keep_tags, os.getpid()
        is_named = model in load_catalog() or is_on_hub(model)
        self._directory = None if is_named else Path(model).absolute()

    @cached_property
    def parser(self) -> Parser:
        return load(self._directory or self._model, device=self._device, threads=self._threads)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the parser, which a spawned worker loads again."""
        return {name: value for name, value in vars(self).items() if name != "parser"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _process_id=os.getpid())
        register_attributes(self._prefix)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        """Parse documents lazily and in order.

        Args:
            docs: Documents with sentence boundaries.
            batch_size: Ignored, because batches are formed by word count.

        Yields:
            Each document, annotated in place.

        Raises:
            UsageError: If a document has no sentence boundaries.
        """
        if self._process_id != os.getpid():
            self._prepare_forked_process()
        for chunk in group_into_chunks(docs, len):
            spans = [_get_sentence_spans(doc) for doc in chunk]
            parsed = self.parser.parse_tokens_many(
                [token.text for token in get_word_tokens(span)] for sentences in spans for span in sentences
            )
            for doc, sentences in zip(chunk, spans, strict=True):
                self._annotate_doc(doc, list(zip(sentences, islice(parsed, len(sentences)), strict=True)))
                yield doc

    def _prepare_forked_process(self) -> None:
        """A forked process can use neither CUDA nor the OpenMP threads that its parent has started: it would hang."""
        if self._device not in ("auto", "cpu"):
            raise UsageError(FORKED_GPU_MESSAGE)
        self._process_id = os.getpid()
        if "parser" in vars(self) and self.parser.model.runtime == GRAPH_RUNTIME:
            return
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        self._device, self._threads = "cpu", 1
        self._inherited_parser = vars(self).pop("parser", None)  # freeing its tensors could call CUDA

    def _annotate_doc(self, doc: Doc, parsed: _Parsed) -> None:
        for span, sentence in parsed:
            if sentence.error:
                logger.warning("the sentence at token %d has no tree: %s", span.start, sentence.error)
        foreign_values = {name: find_foreign_values(doc, name, self._prefix) for name in _TOKEN_ATTRIBUTES}
        if self._keep_tags:
            parsed = [(span, _replace_tags(sentence, span, foreign_values["tag_"])) for span, sentence in parsed]
        assigned_values = {
            name: _fill_token_attribute(doc, name, parsed, foreign_values[name], has_ud=self.parser.finds_ud)
            for name in _TOKEN_ATTRIBUTES
        }
        # Dependencies that a previous run of this component set may be replaced, and so may those that form no trees.
        has_other_arcs = doc.has_annotation("DEP", require_complete=True) and not has_noun_chunks(doc, self._prefix)
        if (self.parser.finds_ud or self.parser.finds_heads) and not has_other_arcs:
            _set_arcs(doc, parsed)
        store_parses(doc, parsed, self._prefix, assigned_values=assigned_values, has_noun_chunks=not has_other_arcs)

    def to_disk(self, path: PathName, *, exclude: Iterable[str] = ()) -> None:
        """Copy the model into `path` if it is a local directory rather than a named model. `exclude` is ignored."""
        if self._directory is None:
            return
        copy_directory = make_directory(Path(path, _MODEL_DIRECTORY))
        if not copy_directory.samefile(self._directory):
            for file in (file for pattern in _MODEL_FILES for file in self._directory.glob(pattern)):
                shutil.copyfile(file, copy_directory / file.name)
        write_text(Path(path, _RECORD_FILE), json.dumps({"format_version": FORMAT_VERSION, "model": self._model}))

    def from_disk(self, path: PathName, *, exclude: Iterable[str] = ()) -> Self:
        """Load the model's copy in `path`, unless the config now names another model. `exclude` is ignored."""
        record = Path(path, _RECORD_FILE)
        if record.exists() and read_versioned_json(record, FORMAT_VERSION)["model"] == self._model:
            self._directory = Path(path, _MODEL_DIRECTORY).absolute()
            vars(self).pop("parser", None)
        self.parser  # noqa: B018 (load now, to reject an invalid model early)
        return self


def _get_sentence_spans(doc: Doc) -> list[Span]:
    if not doc.has_annotation("SENT_START"):
        raise UsageError('headspan keeps the sentences of a Doc, but this has none: add "sentencizer" before it')
    return list(doc.sents)


def _replace_tags(sentence: Sentence, span: Span, doc_tags: Sequence[str]) -> Sentence:
    """Put into the tree of `sentence` those of `doc_tags`, which has one for each token of the `Doc`, that are set."""
    tags = (doc_tags[word.i] for word in get_word_tokens(span))

    def rebuild_node(node: Tree, children: list[Tree]) -> Tree:
        return (
            node.with_children(children, node.head_child)
            if children
            else Tree(next(tags) or node.label, word=node.word)
        )

    return replace(sentence, tree=sentence.tree and sentence.tree.fold(rebuild_node))


def _list_word_values(sentence: Sentence, attribute: str, *, has_ud: bool) -> Sequence[str]:
    """Return each word's value of a token `attribute`, or none if the model or the sentence lacks them."""
    match attribute:
        case "tag_":
            return sentence.tags
        case "pos_" if has_ud:
            return [token.upos if token.upos and token.upos in UNIVERSAL_TAGS else "X" for token in sentence.tokens]
        case "lemma_":
            return [lemma or "" for lemma in sentence.lemmas or ()]
        case "morph":
            return [features or "" for features in sentence.features or ()]
    return ()


def _fill_token_attribute(
    doc: Doc, attribute: str, parsed: _Parsed, foreign_values: Sequence[str], *, has_ud: bool
) -> list[str]:
    """Set `attribute` on the tokens without `foreign_values`. Return each token's new value, or an empty string."""
    values: dict[int, str] = {}
    for span, sentence in parsed:
        word_values = _list_word_values(sentence, attribute, has_ud=has_ud)
        values.update(zip((word.i for word in get_word_tokens(span)), word_values, strict=False))
    space_value = {"tag_": "_SP", "pos_": "SPACE" * has_ud}.get(attribute, "")
    for token in doc:
        if foreign_values[token.i]:
            continue
        value = values.get(token.i, "")
        if token.is_space:
            value = token.text if attribute == "lemma_" and values else space_value  # as in spaCy's lemmatizers
        if attribute != "morph":
            setattr(token, attribute, value)
        elif token.i in values or str(token.morph):
            token.set_morph(value)  # type: ignore[attr-defined]
    return ["" if foreign_values[token.i] else str(getattr(token, attribute)) for token in doc]


def _set_arcs(doc: Doc, parsed: _Parsed) -> None:
    """Set all heads and relations in one call. Setting them per token makes spaCy recompute the sentences each time."""
    rows = [
        ((governor - token) % 2**64, doc.vocab.strings.add("ROOT" if governor == token else relation))
        for span, sentence in parsed
        for token, governor, relation in _iterate_arcs(span, sentence)
    ]
    doc.from_array(["HEAD", "DEP"], np.array(rows, np.uint64).reshape(-1, 2))  # type: ignore[arg-type]


def _iterate_arcs(span: Span, sentence: Sentence) -> Iterator[tuple[int, int, str]]:
    """Yield (token, governor, relation) for each token. The arcs form one tree, as spaCy makes each tree a sentence."""
    words = [word.i for word in get_word_tokens(span)] or [span.start]
    governors = (sentence.ud.governors if sentence.ud else sentence.heads) or [0] * len(words)
    relations = sentence.ud.relations if sentence.ud else ["dep"] * len(words)
    word_indices, last_word = {token: word_index for word_index, token in enumerate(words)}, words[0]
    for token in range(span.start, span.end):
        if (word_index := word_indices.get(token)) is None:
            yield token, last_word, "dep"
        else:
            last_word, governor = token, governors[word_index]
            yield token, token if governor is None else words[governor], relations[word_index]
