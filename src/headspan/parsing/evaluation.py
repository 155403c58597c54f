"""Evaluating a parser on a treebank: its bracket score, and the gold trees with the lowest probability."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from heapq import nsmallest
from operator import itemgetter

import numpy as np

from headspan.binarization import debinarize, has_groups
from headspan.binarization.groups import is_group
from headspan.columns import Strings
from headspan.corpus import Corpus
from headspan.parsing.parser import Parser
from headspan.reports import Table, TableCell
from headspan.scoring import Parameters, Score
from headspan.scoring.results import format_preview
from headspan.scoring.traces import check_gold_traces
from headspan.scoring.treebanks import flatten_corpus
from headspan.trees import AnnotatedSentence, Chain, Tree, build_trees, get_category

logger = logging.getLogger(__name__)


def evaluate(
    parser: Parser,
    gold: Corpus | Iterable[AnnotatedSentence],
    parameters: Parameters,
    *,
    marks: str | None = None,
    keep_function_tags: bool = False,
    traces: bool = False,
) -> Score:
    """Parse the words of the gold trees, and score the brackets as with the gold tags in place, as the papers do.

    Args:
        parser: The parser. Tag accuracy is that of its own tags.
        gold: The gold trees. The crossing branches of a `Corpus` are scored as they are, as by `score_files`.
        parameters: What counts.
        marks: The punctuation marks for punctuation-conditioned F1.
        keep_function_tags: Whether function tags are part of the labels that must match.
        traces: Whether to score empty elements and their antecedents too. `gold` must then be a `Corpus`.

    Returns:
        The score over all gold trees that have words.

    Raises:
        UsageError: `traces` is set, but the model or the gold trees have none.
    """
    if traces:
        parser.require_traces()
    if keep_function_tags and not parser.finds_functions:
        logger.warning("this model gives no function tags, so each gold phrase that has one counts as missed")
    corpus = gold if isinstance(gold, Corpus) else _collect_corpus(list(gold))
    corpus = corpus[corpus.cleaned_trees.lengths > 0]
    gold_trees = flatten_corpus(corpus, keep_function_tags=keep_function_tags)
    gold_trees = gold_trees.map_labels(lambda label: None if is_group(label) else label)  # no parse has `@X` nodes
    gold_traces = check_gold_traces(corpus.traced_trees.list_traces()) if traces else None
    parses = Corpus.from_sentences(parser.parse_tokens_many(map(gold_trees.words.get_forms, range(len(gold_trees)))))
    test_trees = flatten_corpus(parses, keep_function_tags=keep_function_tags)
    # Quote repair is the only way in which the parser's tags could change a bracket count.
    score = Score.start(replace(parameters, quote_labels=frozenset()), marks)
    trace_pair = None if gold_traces is None else (gold_traces, parses.traced_trees.list_traces())
    score.add_batch(gold_trees, test_trees, corpus.sentences.files, corpus.sentences.lines, traces=trace_pair)
    return score


def _collect_corpus(sentences: Sequence[AnnotatedSentence]) -> Corpus:
    corpus = Corpus.from_trees(sentence.tree for sentence in sentences)
    files = Strings.from_values(sentence.file for sentence in sentences)
    lines = np.array([sentence.line for sentence in sentences], np.int32)
    return replace(corpus, sentences=replace(corpus.sentences, files=files, lines=lines))


def find_least_probable_trees(parser: Parser, gold: Corpus, count: int) -> Table:
    """Rank gold trees by log probability per word. Annotation errors are concentrated among the lowest.

    A tree has probability 0 if it has a label or unary chain that the model lacks, or lacks a top phrase that the model
    requires. The first tree with each such cause is listed after the ranked trees.

    Args:
        parser: A parser trained with the CRF loss.
        gold: The gold trees. Those longer than `parser.max_words` are skipped with a warning.
        count: The maximum number of ranked trees, and also of trees with probability 0.

    Returns:
        A table with the file, the line, the log probability, the unknown labels and the first words of each tree.

    Raises:
        UsageError: If the model gives no probabilities.
    """
    labels = parser.model.config.layers.labels
    known_chains, keeps_tags, needs_top = set(labels.chains), labels.has_function_tags, labels.single_top
    ranked, impossible = list[tuple[float, AnnotatedSentence]](), dict[Chain, AnnotatedSentence]()
    trees = build_trees(gold.continuous_trees, "function-tags")
    located_trees = zip(gold.sentences.files.to_list(), gold.sentences.lines.tolist(), trees, strict=True)
    for gold_sentence in (
        _debinarize_sentence(AnnotatedSentence(file, line, root)) for file, line, root in located_trees if root
    ):
        tree = gold_sentence.tree if keeps_tags else _strip_function_tags(gold_sentence.tree)
        if unknown_chain := next((chain for chain in tree.chains().values() if chain not in known_chains), None):
            impossible.setdefault(unknown_chain, gold_sentence)
        elif needs_top and (0, len(tree.leaves())) not in tree.chains():
            impossible.setdefault(("(no top phrase)",), gold_sentence)
        elif (length := len(tree.leaves())) <= parser.max_words:
            ranked.append((parser.log_probability(tree) / length, gold_sentence))
        else:
            logger.warning("%s: this tree is not ranked, as it is longer than --max-words", gold_sentence.location)
    listed: list[tuple[AnnotatedSentence, TableCell, str]] = [
        (gold_sentence, value, "") for value, gold_sentence in nsmallest(count, ranked, key=itemgetter(0))
    ]
    listed += [(gold_sentence, "", " ".join(chain)) for chain, gold_sentence in impossible.items()][:count]
    rows: list[list[TableCell]] = [
        [gold_sentence.file, gold_sentence.line, *cells, format_preview(gold_sentence.tree.leaves())]
        for gold_sentence, *cells in listed
    ]
    return Table(["File", "Line", "Log probability a word", "Unknown labels", "Sentence"], rows)


def _strip_function_tags(tree: Tree) -> Tree:
    return tree.rebuild(lambda node, children: Tree(get_category(node.label), children))


def _debinarize_sentence(gold_sentence: AnnotatedSentence) -> AnnotatedSentence:
    """Remove the `@X` nodes of a gold tree. No parse has them, so they would all count as missed."""
    return (
        gold_sentence._replace(tree=debinarize(gold_sentence.tree)) if has_groups(gold_sentence.tree) else gold_sentence
    )
