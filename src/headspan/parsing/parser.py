"""The `Parser`: from text or tokens, through batches of scores, to sentences with trees."""

import logging
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import TypeVar, get_args

import numpy as np

from headspan.corpus import Corpus
from headspan.corpus.columns import TokenColumns
from headspan.corpus.sentence import Request, Sentence
from headspan.errors import UsageError, check_choice
from headspan.files import batch_items
from headspan.formats.records import BATCH_SIZE, check_texts, read_texts
from headspan.formats.tokenization import create_corpus
from headspan.heads import DependencyHeads, HeadFinder, MarkedHeads
from headspan.kernels.threads import available_threads
from headspan.models import Model
from headspan.parsing.constraints import Constraints, find_contradicting_spans
from headspan.parsing.options import DEFAULT_MAX_WORDS, Constraint, DecoderName
from headspan.parsing.user_tokens import annotate_parts
from headspan.parsing.words import add_sentence_errors, find_sentence_error
from headspan.text import Segment, Tokenizer, is_other_language, split_texts
from headspan.text.compound_tokens import split_compound_tokens
from headspan.trees import Tree, clean
from headspan.trees.escapes import escape

logger = logging.getLogger(__name__)

_CHUNK_WORDS = 10_000  # the lookahead, within which sentences of similar length are batched

_HINTS_BY_TYPE = {list: "; several sentences go to parse_tokens_many", tuple: "; tags go to the argument tags"}

_Item = TypeVar("_Item")


class Parser:
    """Turns text or tokens into trees, with its `model`. `headspan.load` makes one.

    `decoder` is `grammar`, for likely brackets that also fit together as in the treebank; `mbr`, for the most likely
    brackets; or `viterbi`, for the best derivation as in Hou & Li (4.4). The default is the first of these that the
    model supports. One that was trained with the margin loss has no probabilities, and supports only `viterbi`.
    `heads` finds the heads of each parse, in place of the model.
    With `keep_function_tags`, the function tags are part of each label, as in `NP-SBJ`.
    A sentence of more than `max_words` gets an error in place of a tree.
    `model_name` becomes that of each `Corpus` that it parses.
    """

    def __init__(
        self,
        model: Model,
        *,
        decoder: DecoderName | None = None,
        heads: HeadFinder | None = None,
        max_words: int = DEFAULT_MAX_WORDS,
        threads: int | None = None,
        keep_function_tags: bool = False,
        model_name: str | None = None,
    ) -> None:
        from headspan.parsing.annotator import Annotator  # loads Numba, which head finders don't need

        self.model, self.heads, self.max_words = model, heads, max_words
        self.keep_function_tags, self.model_name = keep_function_tags, model_name
        decoder = decoder or ("viterbi" if model.config.loss != "crf" else "grammar" if model.config.grammar else "mbr")
        if decoder in ("grammar", "mbr"):
            self._require_probabilities(f"the decoder {decoder}")
        if decoder == "grammar" and not model.config.grammar:
            raise UsageError(
                "the decoder grammar needs a model that has a grammar; `export --calibrate TREES` adds one"
            )
        if isinstance(heads, DependencyHeads | MarkedHeads):
            raise UsageError("dependencies and marks are the heads of gold trees, and can't be those of new parses")
        check_choice("decoder", decoder, get_args(DecoderName))
        if max_words < 1 or (threads is not None and threads < 1):
            raise UsageError(f"max_words and threads must be 1 or more, but are {max_words} and {threads}")
        self._annotator = Annotator(model, decoder, heads, keep_function_tags=keep_function_tags)
        self.threads = threads or available_threads()
        self.warn: Callable[[str], None] = logger.warning
        self._expected_language = model.config.language

    @property
    def finds_heads(self) -> bool:
        """Whether its phrases have heads."""
        return self.model.config.finds_heads or self.heads is not None

    @property
    def finds_ud(self) -> bool:
        """Whether its sentences have Universal Dependencies."""
        return self.model.config.layers.ud is not None

    @property
    def finds_traces(self) -> bool:
        """Whether it adds empty elements to its parses."""
        return self.model.config.layers.traces is not None

    def require_traces(self) -> None:
        """Raise `UsageError` unless the model has a trace layer."""
        if not self.finds_traces:
            raise UsageError(
                "--traces needs a model with a trace layer, and this one has none: "
                "`headspan train` learns one from a treebank that has empty elements, such as (-NONE- *T*-1)"
            )

    @property
    def finds_functions(self) -> bool:
        """Whether its phrases have function tags."""
        return self.model.config.layers.functions is not None or self.model.config.layers.labels.has_function_tags

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer for raw text. Raises `UsageError` if the model needs tokens."""
        if self.model.config.tokenizer is None:
            raise UsageError(
                "this model needs tokens, as no tokenizer fits its treebank: "
                "give them with --input-format tokens, or to parse_tokens"
            )
        return Tokenizer(self.model.config.tokenizer, is_word=self.model.subwords.is_word)

    def parse(self, text: str, *, split: bool = True, k_best: int = 0) -> list[Sentence]:
        """Split running text into sentences, and parse them.

        Args:
            text: Any text. It is never changed, and all offsets point into it.
            split: If false, the whole text is one sentence.
            k_best: How many of the best trees to put in each sentence's `k_best`.

        Returns:
            The sentences in order. One that can't be parsed has an `error`, and no `tree`.

        Raises:
            UsageError: The text is no string, or the model needs tokens.
        """
        return next(self.parse_many([_check_text(text)], split=split, k_best=k_best))

    def parse_many(self, texts: Iterable[str], *, split: bool = True, k_best: int = 0) -> Iterator[list[Sentence]]:
        """Parse many texts, lazily and in order. This is faster than a loop over `parse`, as texts share batches.

        Args:
            texts: Any number of texts.
            split: As in `parse`.
            k_best: As in `parse`.

        Yields:
            The list of sentences of each text.

        Raises:
            UsageError: `texts` is a single string, one of them is no string, or the model needs tokens.
        """
        if isinstance(texts, str):
            raise UsageError("parse_many takes several texts; for one, use parse")
        for group in batch_items(check_texts(texts), BATCH_SIZE, lambda text: len(text) + 1):
            segments = split_texts(group, self.tokenizer, self.max_words, split=split)
            sentences = self.list_sentences(create_corpus(segments), k_best=k_best)
            bounds = segments.text_indices.searchsorted(range(len(group) + 1)).tolist()
            yield from (sentences[start:end] for start, end in pairwise(bounds))

    def parse_corpus(self, texts: Iterable[str], *, split: bool = True, k_best: int = 0) -> Corpus:
        """Parse many texts into a `Corpus`, which holds no Python object for a word or a phrase.

        Args:
            texts: Each is one document, like a row of a table. Its id is its number, counted from 1.
            split: If false, each text is one sentence.
            k_best: How many of the best trees to put in each sentence's `k_best`.

        Returns:
            The sentences in order. One that can't be parsed has an `error`, and an empty text gives a blank sentence.

        Raises:
            UsageError: `texts` is a single string, one of them is no string, or the model needs tokens.
        """
        if isinstance(texts, str):
            raise UsageError("parse_corpus takes several texts; for one, use parse_corpus([text])")
        return Corpus.concatenate(batch.parse(self, k_best) for batch in read_texts(self, texts, split=split))

    def parse_tokens(
        self,
        tokens: Sequence[str],
        *,
        tags: Sequence[str] | None = None,
        required: Sequence[Constraint] = (),
        forbidden: Sequence[Constraint] = (),
        follow: Sequence[int | None] | None = None,
        k_best: int = 0,
    ) -> Sentence:
        """Parse one sentence that is already tokenized. Each token becomes one leaf.

        Args:
            tokens: The words.
            tags: Their part-of-speech tags, to put into the tree in place of the model's.
            required: Brackets that the tree must have, as `(start, end, label)`, or as `(start, end)` for any phrase.
            forbidden: Brackets that it must not have.
            follow: Dependencies that no phrase may contradict: each word's governor, or None for the root.
            k_best: How many of the best trees to put in the sentence's `k_best`.

        Returns:
            The sentence. If it is too long or has an empty token, it has an `error`, and no `tree`.

        Raises:
            UsageError: An argument has the wrong type or length, or the brackets contradict each other.
        """
        request = self.request(tokens, tags=tags, required=required, forbidden=forbidden, follow=follow)
        return next(self.parse_requests([request], k_best=k_best))

    def parse_tokens_many(self, sentences: Iterable[Sequence[str]], *, k_best: int = 0) -> Iterator[Sentence]:
        """Parse many tokenized sentences, lazily and in order.

        Args:
            sentences: The tokens of each sentence.
            k_best: As in `parse_tokens`.

        Returns:
            One `Sentence` for each. One that can't be parsed has an `error`, and no `tree`.
        """
        return self.parse_requests(map(self.request, sentences), k_best=k_best)

    def probability(self, tree: Tree | Sentence | str) -> float:
        """Return the probability of a tree's labelled brackets, given its words.

        Args:
            tree: A tree, a parsed sentence or brackets. It is cleaned first, and its tags and heads are ignored.

        Returns:
            The probability, which is 0 if the model can't produce the tree.

        Raises:
            UsageError: The tree has no words or too many, or the model was trained with the margin loss.
        """
        return math.exp(self.log_probability(tree))

    def log_probability(self, tree: Tree | Sentence | str) -> float:
        """Return the natural logarithm of `probability`, which does not underflow for a long sentence."""
        from headspan.parsing.probabilities import compute_tree_log_probability

        self._require_probabilities("the probability of a tree")
        input_tree, config = tree if isinstance(tree, Tree) else Tree.from_string(str(tree)), self.model.config
        cleaned = clean(input_tree, keep_function_tags=config.layers.labels.has_function_tags)
        if cleaned is None:
            raise UsageError("the tree has no words")
        if error_message := find_sentence_error(cleaned.leaves(), self.max_words):
            raise UsageError(error_message)
        return compute_tree_log_probability(self.model, cleaned)

    def request(
        self,
        tokens: Sequence[str] | Segment,
        *,
        tags: Sequence[str] | None = None,
        required: Sequence[Constraint] = (),
        forbidden: Sequence[Constraint] = (),
        follow: Sequence[int | None] | None = None,
    ) -> Request:
        """Validate the arguments of `parse_tokens`, and return a request for `parse_requests`."""
        if isinstance(tokens, Segment):
            sentence = Sentence(tokens.words, text=tokens.text, offsets=tokens.offsets, resplit=tokens.resplit)
        else:
            sentence = Sentence(_check_strings(tokens, "token"))
        length = len(sentence.words)
        if tags is not None and len(tags := _check_strings(tags, "tag")) != length:
            raise UsageError(f"each of the {length} tokens needs one tag, but there are {len(tags)}")
        if tags and not all(map(str.strip, tags)):
            raise UsageError("a tag can't be empty")
        if follow is not None and (len(follow) != length or not set(follow) <= {None, *range(length)}):
            raise UsageError(
                f"each of the {length} tokens needs a governor: the index of a token, or None for the root"
            )
        config, error_message, constraints = (
            self.model.config,
            find_sentence_error(sentence.words, self.max_words),
            None,
        )
        if required or forbidden or follow:
            is_punctuation = [word in config.punctuation for word in sentence.words]
            masks = (
                find_contradicting_spans(tuple(follow), is_punctuation)
                if follow and not error_message
                else (None, None)
            )
            constraints = Constraints(required, forbidden, length, config.labels, *masks)
        return Request(replace(sentence, error=error_message) if error_message else sentence, tags, constraints)

    def parse_requests(self, requests: Iterable[Request], *, k_best: int = 0) -> Iterator[Sentence]:
        """Parse the results of `request` and `requests_of`, lazily and in order. `k_best` is as in `parse`."""
        self._check_k_best(k_best)
        return (
            sentence
            for chunk in group_into_chunks(requests, _count_words)
            for sentence in self._parse_chunk(chunk, k_best)
        )

    def requests_of(self, text: str, *, split: bool = True) -> list[Request]:
        """Return a request for each sentence of `text`, or without `split` a single request for all of it."""
        return list(map(self.request, split_texts([_check_text(text)], self.tokenizer, self.max_words, split=split)))

    def annotate_corpus(
        self,
        corpus: Corpus,
        requests: Mapping[int, Request] = {},
        *,
        k_best: int = 0,
        keep_trees: bool = False,
        threads: int | None = None,
    ) -> Corpus:
        """Parse the tokens of a corpus. This is thread-safe.

        Args:
            corpus: Sentences with tokens. One that has an error or no tokens is skipped.
            requests: The tags and constraints of those sentences that have any, by index.
            k_best: As in `parse`.
            keep_trees: Whether to keep the corpus's trees, and add the other layers to them. A tree keeps its brackets,
                its tags and its marked heads, and its function tags and traces if its source has any.
            threads: Replaces `self.threads` for this call.

        Returns:
            The corpus with its trees and the layers of its tokens. Its leaves are spelled as in brackets, like those of
            every stored format. A sentence that is too long or has an invalid token gets an error.
        """
        parsed = self._annotate(corpus, requests, k_best, threads, keep_trees=keep_trees)
        return replace(parsed, trees=replace(parsed.trees, words=parsed.trees.words.map(escape)))

    def _annotate(
        self,
        corpus: Corpus,
        requests: Mapping[int, Request],
        k_best: int,
        threads: int | None,
        *,
        keep_trees: bool = False,
    ) -> Corpus:
        self._check_k_best(k_best)
        tokens = TokenColumns.create_empty(len(corpus)) if corpus.tokens is None else corpus.tokens
        sentences = add_sentence_errors(corpus.sentences, tokens, self.max_words)
        indices = np.flatnonzero(~sentences.is_failed & (tokens.lengths > 0))
        if keep_trees and (k_best or (corpus.continuous_trees.leaf_counts != tokens.lengths)[indices].any()):
            raise UsageError("keep_trees needs a tree over the tokens of each sentence, and k_best must be 0")
        self._check_language(tokens.forms[slice(*tokens.offsets[index : index + 2])].to_list() for index in indices)
        corpus = replace(
            corpus, sentences=sentences, tokens=tokens, model_name=self.model_name, runtime=self.model.runtime
        )

        def annotate(corpus: Corpus, requests: Mapping[int, Request]) -> Corpus:
            return self._annotator.annotate(
                corpus, indices, requests, k_best, threads or self.threads, keep_trees=keep_trees
            )

        if keep_trees or self.model.config.tokenizer is None:
            return annotate(corpus, requests)
        fixed = [index for index, request in requests.items() if request.constraints]  # they count the user's tokens
        may_split = np.setdiff1d(indices, fixed) if fixed else indices
        parts = split_compound_tokens(tokens.forms, tokens.offsets, may_split, self.tokenizer, self.max_words)
        if parts is None:
            return annotate(corpus, requests)
        return annotate_parts(annotate, corpus, requests, parts, self.model.config, self._annotator.view)

    def list_sentences(
        self, corpus: Corpus, requests: Mapping[int, Request] = {}, *, k_best: int = 0
    ) -> list[Sentence]:
        """Do what `annotate_corpus` does, but return objects whose leaves are the words as they were given."""
        sentences = list(self._annotate(corpus, requests, k_best, None))
        if self.keep_function_tags or self.model.config.layers.labels.has_function_tags:
            return [sentence.with_function_tags() for sentence in sentences]
        return sentences

    def _parse_chunk(self, chunk: list[Request], k_best: int) -> list[Sentence]:
        requests = {index: request for index, request in enumerate(chunk) if request.tags or request.constraints}
        return self.list_sentences(
            Corpus.from_sentences(request.sentence for request in chunk), requests, k_best=k_best
        )

    def _check_k_best(self, k_best: int) -> None:
        if not isinstance(k_best, Integral):
            raise UsageError(f"k_best must be an integer, but is {k_best!r}")
        if k_best < 0:
            raise UsageError(f"k_best can't be negative, but is {k_best}")
        if k_best:
            self._require_probabilities("a list of the k best trees")

    def _check_language(self, sentences: Iterable[Sequence[str]]) -> None:
        if (language := self._expected_language) and is_other_language(
            sentences, language, self.model.subwords.is_word
        ):
            self._expected_language = None  # one warning is enough
            self.warn(
                f"some of this text does not look like {language.name.title()}, the model's language, so its trees "
                "may be nonsense; `headspan models` lists the models"
            )

    def _require_probabilities(self, purpose: str) -> None:
        if self.model.config.loss != "crf":
            raise UsageError(f"{purpose} needs probabilities, and a model trained with the margin loss has none")


def group_into_chunks(sentences: Iterable[_Item], length: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """Group `sentences` into lists of about 10,000 words. `length` returns the word count of one item."""
    chunk, size = [], 0
    for sentence in sentences:
        chunk.append(sentence)
        size += length(sentence) + 1
        if size >= _CHUNK_WORDS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _count_words(request: Request) -> int:
    return len(request.sentence.words)


def _check_text(text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(
            f"a text must be a string, but is {reprlib.repr(text)}; "
            "several texts go to parse_many, and tokens to parse_tokens"
        )
    return text


def _check_strings(items: Sequence[str], kind: str) -> tuple[str, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise UsageError(f"a sentence must have a list of {kind}s, but has {reprlib.repr(items)}")
    strings = tuple(items)
    for item in strings:
        if not isinstance(item, str):
            hint = _HINTS_BY_TYPE.get(type(item), "") if kind == "token" else ""
            raise UsageError(f"a {kind} must be a string, but {item!r} is of the type {type(item).__name__}{hint}")
    return strings
