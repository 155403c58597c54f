"""The training and dev sentences of a run, which are read, validated and split before the encoder loads."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypeVar

from headspan.binarization import MODES, Target, are_binarized, debinarize, has_groups
from headspan.binarization.priors import Prior
from headspan.errors import FileError, UsageError
from headspan.files import find_files
from headspan.formats import TreebankOptions
from headspan.layers import Features, FunctionTags, Labels, Layers, Lemmas, Tags, Traces, UniversalDependencies
from headspan.parsing.ud_evaluation import read_gold_ud
from headspan.reports.progress import ProgressLine
from headspan.text import TokenizerName, load_language, select_tokenizer
from headspan.training.dev_overlap import DevFilter, select_holdout, to_sentence_key
from headspan.training.forests import make_forests, make_priors, relax_hard_priors
from headspan.training.inheritance import compare_label_sets, read_source_model
from headspan.training.settings import Settings
from headspan.training.teacher import Teacher, Words
from headspan.trees import (
    AnnotatedSentence,
    AnySentence,
    Chain,
    Punctuation,
    Span,
    Tree,
    get_category,
    normalize_form,
    read_entries,
)
from headspan.trees.conllu import read_dependencies
from headspan.trees.labels import EMPTY_TAG

logger = logging.getLogger(__name__)

_MIN_KNOWN_TAG_FRACTION = 0.9  # of a dependency treebank's XPOS tokens, to count as the trees' tag set

_CONLLU_LAYERS = ("ud", "lemmas", "features")  # each is a field of both `Layers` and `AnnotatedSentence`
_COPIED_LAYERS = (*_CONLLU_LAYERS, "traces")  # a model's annotation of these needs no conversion

_Item = TypeVar("_Item")
Notes = list[tuple[str, str]]
"""Messages about the data, as (title, text) pairs."""


@dataclass(frozen=True)
class Dataset:
    """The training examples and dev sets of a run, and the parts of the model's configuration that derive from them.

    Attributes:
        examples: The training sentences, each with a forest, with dependencies, or with both.
        dev: The dev trees.
        dev_deps: The dev sentences with Universal Dependencies.
        layers: The output layers, with their vocabularies.
        priors: The priors on the arcs of a forest.
        punctuation: The words and tags that count as punctuation.
        tokenizer: The tokenizer that matches the treebank, if there is one.
        checksum: The SHA-256 of the data, which a resumed run must reproduce.
        notes: Statistics and fallbacks to show to the user.
    """

    examples: list[AnySentence]
    dev: list[AnnotatedSentence]
    dev_deps: list[AnySentence]
    layers: Layers
    priors: list[Prior]
    punctuation: Punctuation
    tokenizer: TokenizerName | None
    checksum: str
    notes: Notes

    @classmethod
    def read(cls, settings: Settings, progress: ProgressLine | None = None) -> Self:
        """Read the data that the settings name, and add the annotation of the teacher or the source model.

        Args:
            settings: The settings of the run, including the inherited ones.
            progress: The display for the teacher's progress. The default is standard error.

        Returns:
            The dataset.

        Raises:
            FileError: If a file is missing or malformed.
            UsageError: If no training or dev tree remains, or a setting does not match the data.
        """
        notes, progress = Notes(), progress or ProgressLine(None)
        dev_deps = list(read_gold_ud(settings.dev_deps, settings.encoding)) if settings.dev_deps else []
        examples, dev = _read_trees(settings, notes)
        dev_filter = DevFilter([] if settings.keep_dev_overlap else [*dev, *dev_deps])
        examples = _select_trees(examples, dev, dev_filter, settings, notes)
        trees = [example.forest.tree for example in examples if example.forest]
        punctuation, tokenizer = _learn_punctuation(settings, trees), _select_tokenizer(settings, trees)
        priors = make_priors(settings, trees, punctuation, notes)
        if settings.deps:
            dependencies = dev_filter.remove_dev(_read_dependencies(settings), "--deps")
            examples = _add_dependencies(examples, dependencies, [] if settings.dev else dev, settings, notes)
        checksum = _compute_checksum(examples, dev)
        # A lexicon has only gold words. A model that annotates other words adds its own lexicon.
        lexical = {"lemmas": Lemmas.from_examples(examples), "features": Features.from_examples(examples)}

        if settings.teacher:
            teacher = Teacher(settings.teacher, settings, progress)
            teacher_layers = _select_optional_layers(settings, teacher.config.layers)
            examples = _add_missing_annotation(examples, teacher_layers, teacher.parse_cached)
            for name in teacher_layers & lexical.keys():
                teacher_layer = getattr(teacher.config.layers, name)
                lexical[name] = teacher_layer.merge_classes(lexical[name] or teacher_layer)
            if settings.text:
                examples += _build_teacher_examples(teacher, dev_filter, settings, notes)
                checksum = _compute_checksum(examples, dev)
        if counts := dev_filter.format_counts():
            notes.append(("Dev sentences", f"left out of training: {counts}"))
        layers = _learn_layers(examples, settings).model_copy(update=lexical)
        if settings.from_ and settings.new_layers_only:
            _, source_config = read_source_model(settings.from_)
            layers, examples = _select_new_layers(layers, source_config.layers, examples, settings)
            punctuation, tokenizer = source_config.punctuation, source_config.tokenizer
        elif settings.from_:
            source = Teacher(settings.from_, settings, progress)
            keeps_unseen, differences = compare_label_sets(layers, source.config.layers, settings)
            notes += [("Labels and tags", difference) for difference in differences]
            if keeps_unseen:
                # A layer without training data would degrade as the encoder changes, so the source annotates it.
                unannotated_layers = {
                    name
                    for name in _select_optional_layers(settings, source.config.layers)
                    if not getattr(layers, name)
                }
                examples = _add_missing_annotation(examples, unannotated_layers, source.parse)
                layers = _learn_layers(examples, settings).model_copy(update=lexical)
                layers = layers.merge_classes(source.config.layers, inherited=unannotated_layers)
                tokenizer = tokenizer or (source.config.tokenizer if settings.tokenizer == "auto" else None)
        if dev_deps and not layers.ud:
            raise UsageError("--dev-deps has no effect without --deps")

        examples = relax_hard_priors(examples, priors, punctuation, settings, notes)
        return cls(examples, dev, dev_deps, layers, priors, punctuation, tokenizer, checksum, notes)


def _read_trees(settings: Settings, notes: Notes) -> tuple[list[AnySentence], list[AnnotatedSentence]]:
    """Return an example for each training tree, and the dev trees."""
    read_options = settings.model_dump(include=TreebankOptions.__annotations__.keys() - {"keep_function_tags"})
    read_options["with_traces"] = settings.trace_weight > 0
    sentences, dev = (
        _select_traces(list(read_entries(settings.train, keep_function_tags=True, **read_options))),
        _select_traces(
            list(read_entries(settings.dev, keep_function_tags=settings.keep_function_tags, **read_options))
        ),
    )
    are_binary = are_binarized([sentence.tree for sentence in sentences])
    if not are_binary and (binarized := next((sentence for sentence in sentences if has_groups(sentence.tree)), None)):
        message = "this tree is binarized, but other training trees are not: convert them with `headspan debinarize`"
        raise FileError(binarized.file, binarized.line, message)

    normalized = [sentence._replace(tree=_normalize_labels(sentence.tree, settings)) for sentence in sentences]
    forests = make_forests(
        [sentence.tree for sentence in normalized], settings, settings.heads, notes, are_binary=are_binary
    )
    # In a file that has any function tags, a phrase without one is a negative example.
    tagged_files = {
        sentence.file
        for sentence, relabelled in zip(sentences, normalized, strict=True)
        if sentence.tree is not relabelled.tree
    }
    examples = [
        _build_example(
            sentence,
            forest,
            _extract_function_chains(sentence.tree)
            if sentence.file in tagged_files and settings.function_weight
            else None,
        )
        for forest, sentence in zip(forests, sentences, strict=True)
    ]
    if not settings.dev:
        keys = (
            range(len(examples))
            if settings.keep_dev_overlap
            else [to_sentence_key(example.words) for example in examples]
        )
        held_out = dict.fromkeys(select_holdout(keys, settings.seed))
        dev = [normalized[index] for index in held_out]
        examples = [example for index, example in enumerate(examples) if index not in held_out]
    if are_binary:
        dev = [sentence._replace(tree=debinarize(sentence.tree)) for sentence in dev]
    return examples, dev


def _select_trees(
    examples: list[AnySentence], dev: list[AnnotatedSentence], dev_filter: DevFilter, settings: Settings, notes: Notes
) -> list[AnySentence]:
    """Return the `examples` that are not in dev and have at most `max_words` words."""
    tree_count, examples = len(examples), dev_filter.remove_dev(examples, "--train")
    if tree_count and not examples:
        raise UsageError(
            f"all {tree_count:,} training trees repeat a dev sentence, so none is left to train on: "
            "give other sentences as --dev and --dev-deps, omit those to hold out a tenth, or add --keep-dev-overlap"
        )
    retained = [example for example in examples if len(example.words) <= settings.max_words]
    if not retained or not dev:
        raise UsageError(
            f"training needs a dev tree, and a training tree of up to {settings.max_words} words (--max-words); "
            f"found {len(dev)} dev trees and {len(retained)} training trees"
        )
    dev_suffix = "" if settings.dev else ", held out from the training trees (--dev)"
    notes[:0] = [
        ("Training trees", _format_counts(retained, examples, settings)),
        ("Dev trees", f"{len(dev):,}{dev_suffix}"),
    ]
    return retained


def _read_dependencies(settings: Settings) -> list[AnySentence]:
    """Read `settings.deps`. In a file that has any features, a sentence without one is a negative example."""
    sentences = list(read_dependencies(find_files(settings.deps), settings.encoding))
    if not sentences:
        raise FileError(settings.deps[-1], None, "the file holds no sentences")
    feature_files = {sentence.file for sentence in sentences if sentence.features and settings.feature_weight}
    return [
        sentence._replace(
            lemmas=sentence.lemmas if settings.lemma_weight else None,
            features=(sentence.features or ("",) * len(sentence.words)) if sentence.file in feature_files else None,
        )
        for sentence in sentences
    ]


def _select_traces(sentences: list[AnnotatedSentence]) -> list[AnnotatedSentence]:
    """In a file that has any traces, a tree without one is a negative example. The same holds for indices."""
    annotations = [(sentence.file, sentence.traces) for sentence in sentences if sentence.traces]
    traced_files = {file for file, traces in annotations if f"({EMPTY_TAG} " in traces.brackets}
    indexed_files = {file for file, traces in annotations if traces.has_indices}
    return [
        sentence._replace(
            traces=sentence.traces._replace(has_indices=sentence.file in indexed_files)
            if sentence.traces and sentence.file in traced_files
            else None
        )
        for sentence in sentences
    ]


def _add_dependencies(
    examples: list[AnySentence],
    dependencies: list[AnySentence],
    held_out: list[AnnotatedSentence],
    settings: Settings,
    notes: Notes,
) -> list[AnySentence]:
    """Attach each CoNLL-U sentence to a tree with the same words, so it is encoded once, or add it as a new example."""
    unmatched: dict[tuple[str, ...], list[AnySentence]] = {}
    for sentence in dependencies:
        unmatched.setdefault(_normalize_words(sentence.words), []).append(sentence)
    for dev_sentence in held_out:
        unmatched.pop(_normalize_words(dev_sentence.tree.leaves()), None)

    tree_examples = [
        example._replace(**_get_annotation(matches.pop(), _CONLLU_LAYERS))
        if (matches := unmatched.get(_normalize_words(example.words)))
        else example
        for example in examples
    ]
    without_trees = [sentence for matches in unmatched.values() for sentence in matches]
    known_tags = {tag for example in examples for tag in example.tags or ()}
    is_known = [tag in known_tags for sentence in without_trees for tag in sentence.tags or ()]
    shares_tags = sum(is_known) >= _MIN_KNOWN_TAG_FRACTION * len(is_known)
    ud_examples = without_trees if shares_tags else [sentence._replace(tags=None) for sentence in without_trees]
    retained = [example for example in ud_examples if len(example.words) <= settings.max_words]
    matched_count = sum(example.ud is not None for example in tree_examples)
    notes.append(
        (
            "Dependencies",
            f"{matched_count:,} of the trees, and others: {_format_counts(retained, ud_examples, settings)}",
        )
    )
    return tree_examples + retained


def _build_teacher_examples(
    teacher: Teacher, dev_filter: DevFilter, settings: Settings, notes: Notes
) -> list[AnySentence]:
    """Parse `settings.text` with the teacher. If the run has a head source, the teacher's heads replace it."""
    layer_names = _select_optional_layers(settings, teacher.config.layers)
    heads = "marked" if settings.heads and teacher.config.finds_heads else settings.heads
    sentences = list(filter(None, teacher.parse_cached(teacher.read_sentences(settings.text, dev_filter.is_new_text))))
    trees = [_normalize_labels(sentence.tree, settings) for sentence in sentences]
    forests = make_forests(trees, settings.model_copy(update={"label_map": None, "alignment": "tolerant"}), heads, [])
    examples = [
        _build_example(
            sentence, forest, _extract_function_chains(sentence.tree) if "functions" in layer_names else None
        )
        for sentence, forest in zip(sentences, forests, strict=True)
    ]
    omitted: dict[str, Any] = {name: None for name in _COPIED_LAYERS if name not in layer_names}
    examples = [example._replace(**omitted) for example in examples]
    notes.append(("Teacher's parses", f"{_format_counts(examples, examples, settings)}, by {settings.teacher}"))
    return examples


def _add_missing_annotation(
    examples: list[AnySentence],
    layer_names: set[str],
    parse: Callable[[Sequence[Words]], Iterator[AnnotatedSentence | None]],
) -> list[AnySentence]:
    """Fill in the annotations named in `layer_names` from `parse`, in each example that lacks them."""
    indices_by_words: dict[Words, list[int]] = {}  # a treebank that is repeated for weighting is parsed once
    for index, example in enumerate(examples):
        if any(getattr(example, name) is None for name in layer_names):
            indices_by_words.setdefault(example.words, []).append(index)
    if not indices_by_words:
        return examples
    annotated = examples.copy()
    for indices, parsed in zip(indices_by_words.values(), parse(list(indices_by_words)), strict=True):
        for index in indices:
            if parsed and "functions" in layer_names and annotated[index].functions is None:
                annotated[index] = annotated[index]._replace(functions=_extract_function_chains(parsed.tree))
            if parsed:
                missing = [
                    name for name in _COPIED_LAYERS if name in layer_names and getattr(annotated[index], name) is None
                ]
                annotated[index] = annotated[index]._replace(**_get_annotation(parsed, missing))
    return annotated


def _get_annotation(sentence: AnySentence, layer_names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(sentence, name) for name in layer_names}


def _select_new_layers(
    layers: Layers, source: Layers, examples: list[AnySentence], settings: Settings
) -> tuple[Layers, list[AnySentence]]:
    """Return `source` with the `layers` that it lacks, and the `examples` that are annotated for one of those."""
    new_layers = {name: layer for name, layer in layers if layer and not getattr(source, name)}
    if not new_layers:
        raise UsageError(f"--new-layers-only has nothing to train: {settings.from_} has every layer of this data")
    annotated = [example for example in examples if any(getattr(example, name) is not None for name in new_layers)]
    return source.model_copy(update=new_layers), annotated


def _select_optional_layers(settings: Settings, source_layers: Layers) -> set[str]:
    """Return the names of the optional `source_layers` that `settings` does not disable."""
    enabled = {"functions": settings.function_weight and not settings.keep_function_tags, "ud": settings.ud_weight}
    enabled |= {"lemmas": settings.lemma_weight, "features": settings.feature_weight, "traces": settings.trace_weight}
    return {name for name, is_enabled in enabled.items() if is_enabled and getattr(source_layers, name)}


def _learn_layers(examples: list[AnySentence], settings: Settings) -> Layers:
    with_groups = settings.architecture == "berkeley" and not MODES[settings.mode].latent
    return Layers(
        labels=Labels.from_examples(examples, min_count=settings.min_chain_count, with_groups=with_groups),
        tags=Tags.from_examples(examples),
        functions=FunctionTags.from_examples(examples),
        ud=UniversalDependencies.from_examples(examples),
        traces=Traces.from_examples(
            examples, with_functions=settings.keep_function_tags or settings.function_weight > 0
        ),
    )


def _build_example(sentence: AnnotatedSentence, forest: Target, functions: Mapping[Span, Chain] | None) -> AnySentence:
    tree = forest.tree
    return sentence._replace(
        tree=tree, forms=tuple(tree.leaves()), tags=tree.tags(), functions=functions, forest=forest
    )


def _normalize_labels(tree: Tree, settings: Settings) -> Tree:
    """Strip function tags unless `keep_function_tags` is set. Return `tree` itself if no label changes."""
    if settings.keep_function_tags or all(get_category(node.label) == node.label for node in tree.nodes()):
        return tree
    return tree.rebuild(lambda node, children: Tree(get_category(node.label), children, head_child=node.head_child))


def _extract_function_chains(tree: Tree) -> dict[Span, Chain]:
    chains = (debinarize(tree) if has_groups(tree) else tree).chains()
    return {_intern_value(span): _intern_value(chain) for span, chain in chains.items()}


@cache
def _intern_value(value: _Item) -> _Item:
    """Return one shared object for equal values. A large treebank has few distinct spans and chains."""
    return value


def _normalize_words(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(normalize_form, words))


def _format_counts(retained: list[AnySentence], candidates: list[AnySentence], settings: Settings) -> str:
    skipped_count = len(candidates) - len(retained)
    suffix = f"; {skipped_count:,} over {settings.max_words} words left out (--max-words)" if skipped_count else ""
    return f"{len(retained):,} with {sum(len(example.words) for example in retained):,} words{suffix}"


def _learn_punctuation(settings: Settings, trees: list[Tree]) -> Punctuation:
    user_tags = None if settings.punctuation_tags is None else settings.punctuation_tags.split()
    if user_tags and (
        unused_tags := sorted(set(user_tags).difference(*(tree.tags() for tree in trees)), key=user_tags.index)
    ):
        logger.warning("--punctuation-tags lists tags that are in no training tree: %s", " ".join(unused_tags))
    return Punctuation.learn(trees, user_tags)


def _select_tokenizer(settings: Settings, trees: list[Tree]) -> TokenizerName | None:
    if settings.tokenizer == "auto":
        language = load_language(settings.language) if settings.language else None
        return select_tokenizer((word for tree in trees for word in tree.leaves()), language)
    return None if settings.tokenizer == "none" else settings.tokenizer


def _compute_checksum(examples: list[AnySentence], dev: list[AnnotatedSentence]) -> str:
    """Hash the data for `run.json`. Released runs resume only if this text, with the repr of `UD`, never changes."""
    digest = hashlib.sha256()
    for example in examples:
        forest, functions = example.forest, example.functions
        line = f"{forest.required}{forest.governors or ''}" if forest else f"{example.words}{example.tags}"
        line += f"{sorted(functions.items()) if functions else ''}{example.ud or ''}"
        digest.update(f"{line}{example.lemmas or ''}{example.features or ''}\n{example.traces or ''}".encode())
    digest.update("".join(f"\n{sentence.tree}" for sentence in dev).encode())
    return digest.hexdigest()
