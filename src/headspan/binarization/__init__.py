"""Binarization of n-ary treebank trees, into one binary tree or into a forest of them."""

from headspan.binarization.by_arcs import binarize_by_arcs
from headspan.binarization.forests import Mask, Target, latent_spans, punctuation_arcs
from headspan.binarization.groups import are_binarized, debinarize
from headspan.binarization.modes import MODES, Mode, ModeName
from headspan.binarization.punctuation import DEFAULT_INVENTORY, INVENTORIES, Inventory, inventory
from headspan.binarization.styles import Style, binarize, group_at_punctuation
from headspan.trees.tree import has_groups

__all__ = [
    "DEFAULT_INVENTORY",
    "INVENTORIES",
    "MODES",
    "Inventory",
    "Mask",
    "Mode",
    "ModeName",
    "Style",
    "Target",
    "are_binarized",
    "binarize",
    "binarize_by_arcs",
    "debinarize",
    "group_at_punctuation",
    "has_groups",
    "inventory",
    "latent_spans",
    "punctuation_arcs",
]
