"""Construction of the gold forests from the training trees: heads, binarization, and the priors on arcs."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from headspan.binarization import MODES, Target, debinarize, inventory, priors, punctuation_arcs
from headspan.binarization.forests import to_governors
from headspan.binarization.priors import HARD, Prior
from headspan.errors import UsageError
from headspan.heads import DependencyHeads, with_arcs
from headspan.parsing import head_finder
from headspan.training.settings import PriorWeight, Settings
from headspan.trees import AnySentence, Punctuation, Tree, get_category

logger = logging.getLogger(__name__)

_TITLE = "Forests"


def make_forests(
    trees: Sequence[Tree], settings: Settings, heads: str | None, notes: list[tuple[str, str]], are_binary: bool = False
) -> list[Target]:
    """Build the gold forest of each tree.

    Args:
        trees: The training trees.
        settings: The mode, the punctuation style and the options of the head source.
        heads: The head source, or None for the mode's default.
        notes: Receives a (title, line) pair for each fallback that was needed.
        are_binary: Whether the trees are already binarized.

    Returns:
        One forest per tree.

    Raises:
        UsageError: `--alignment` is set, but the head source is not CoNLL-U.
    """
    mode, style = MODES[settings.mode], settings.punctuation_style
    punctuation, source = inventory(settings.inventory, settings.encoding), heads or mode.default_heads
    if are_binary and settings.mode == "con" and heads is None and style == "plain":
        notes.append((_TITLE, "the binary trees are taken as they are"))
        return [Target(debinarize(tree), tree) for tree in trees]
    if are_binary:
        trees = [debinarize(tree) for tree in trees]
        rebinarization_note = (
            f", to be binarized anew by {source} heads  (--heads)" if source and not mode.latent else ""
        )
        notes.append((_TITLE, f"the trees are binary, and their @X nodes are removed first{rebinarization_note}"))
    if source is None:  # a treebank's own head marks count only if asked for
        return [mode.target(replace(tree, head_child=None), style, punctuation) for tree in trees]

    options = settings.model_dump(include={"label_map", "alignment", "encoding", "threads", "device"})
    finder = head_finder(source, **options)
    if settings.alignment != "tolerant" and not isinstance(finder, DependencyHeads):
        raise UsageError(f"--alignment has no effect on {source}, which is no CoNLL-U")
    forests, mismatch_count = [], 0
    for tree, arcs in with_arcs(finder, trees):
        forests.append(forest := mode.target(tree, style, punctuation, arcs))
        mismatch_count += arcs is not None and mode.lexicalized and style == "plain" and forest.governors != arcs
    notes += [(_TITLE, note) for note in finder.notes()]
    if mismatch_count:
        reason = "arcs cross each other or a phrase, so head children give them"
        notes.append((_TITLE, f"{mismatch_count:,} of {len(trees):,} sentences: {reason}"))
    return forests


def make_priors(
    settings: Settings, trees: Sequence[Tree], punctuation: Punctuation, notes: list[tuple[str, str]]
) -> list[Prior]:
    """Build the priors on the arcs of a gold forest. A mode with fixed heads has one hard prior for them.

    Args:
        settings: The mode and the strength of each prior.
        trees: The training trees, for their tags and labels.
        punctuation: The treebank's punctuation.
        notes: Receives (title, line) pairs for the user.

    Returns:
        The active priors.

    Raises:
        UsageError: No function word tag, or no phrase label of `--preferences`, occurs in `trees`.
    """
    mode = MODES[settings.mode]
    if not mode.latent:
        return [Prior(priors.mask_non_finder_arcs, HARD)] if mode.lexicalized else []
    active_priors = []
    if (bonus := settings.prior_weights["head_bonus"]) is not None:
        active_priors.append(Prior(priors.mask_non_finder_arcs, _to_weight(bonus)))
    if settings.punctuation_prior and not settings.excludes_punctuation:
        active_priors.append(
            Prior(priors.penalize_punctuation_heads(punctuation), _to_weight(settings.punctuation_prior))
        )
    if settings.content_prior:
        tags = _find_function_word_tags(settings, trees)
        active_priors.append(
            Prior(priors.penalize_function_word_heads(tags, punctuation), _to_weight(settings.content_prior))
        )
        notes.append((_TITLE, f"function words are those tagged {' '.join(sorted(tags))}  (--function-word-tags)"))
    if settings.phrase_prior:
        preferences = priors.Preferences(priors.PREFERENCES.read(settings.preferences, settings.encoding), punctuation)
        _validate_preferences(preferences, settings.preferences, trees)
        active_priors.append(Prior(preferences, _to_weight(settings.phrase_prior)))
    return active_priors


def relax_hard_priors(
    examples: list[AnySentence],
    active_priors: Sequence[Prior],
    punctuation: Punctuation,
    settings: Settings,
    notes: list[tuple[str, str]],
) -> list[AnySentence]:
    """If the hard priors exclude every tree of a forest, allow the arcs of the tree with the fewest violations.

    Arcs from excluded punctuation stay excluded: that constraint is part of the model, and never empties a forest.

    Args:
        examples: The training sentences.
        active_priors: The result of `make_priors`.
        punctuation: The treebank's punctuation.
        settings: The settings of the run.
        notes: Receives the count of relaxed forests.

    Returns:
        The examples, with their forests relaxed where necessary.
    """
    if not MODES[settings.mode].latent or not (hard := [prior for prior in active_priors if prior.weight == HARD]):
        return examples
    from headspan.chart import best_tree

    def relax_forest(forest: Target) -> Target:
        violation_counts = sum(prior.mask_penalized_arcs(forest).astype(np.float64) for prior in hard)
        is_excluded = [settings.excludes_punctuation and word in punctuation for word in forest.tree.leaves()]
        arcs = np.where(punctuation_arcs(is_excluded), -violation_counts, -np.inf)
        score, best_derivation = best_tree(np.where(forest.spans(), 0, -np.inf), arcs)
        assert best_derivation.governors is not None
        return replace(forest, relaxed=to_governors(best_derivation.governors)) if score < 0 else forest

    examples = [example._replace(forest=example.forest and relax_forest(example.forest)) for example in examples]
    forests = [example.forest for example in examples if example.forest]
    if count := sum(forest.relaxed is not None for forest in forests):
        notes.append((_TITLE, f"{count:,} of {len(forests):,} forests: the hard priors leave no tree, and are relaxed"))
    return examples


def _validate_preferences(preferences: priors.Preferences, table: str, trees: Sequence[Tree]) -> None:
    """Check the child labels too, because unrelated treebanks share parent labels such as NP."""
    labels = {get_category(node.label) for tree in trees for node in tree.nodes()}
    if labels.isdisjoint(preferences.parents):
        raise UsageError(f"{table} has no phrase of this treebank: give --preferences a table for it")
    children = {label for parent in labels & preferences.parents.keys() for label in preferences.parents[parent][1]}
    if len(absent := sorted(children - labels)) > len(children) / 2:
        logger.warning("%s seems meant for another treebank, as this one has no %s", table, " ".join(absent))


def _to_weight(strength: PriorWeight) -> float:
    return HARD if strength == "hard" else strength


def _find_function_word_tags(settings: Settings, trees: Sequence[Tree]) -> set[str]:
    default_tags = [tag for row in priors.FUNCTION_WORD_TAGS.read("general") for tag in row.fields]
    requested_tags = default_tags if settings.function_word_tags is None else settings.function_word_tags.split()
    if not (tags := {tag for tree in trees for tag in tree.tags()}.intersection(requested_tags)):
        raise UsageError(
            "--content-prior needs this treebank's tags of function words: list them with --function-word-tags"
        )
    return tags
