"""The training modes of Hou & Li (5.2). A mode defines how a gold tree becomes a forest."""

from dataclasses import dataclass
from typing import Literal

from headspan.binarization.by_arcs import binarize_by_arcs
from headspan.binarization.forests import Target
from headspan.binarization.groups import debinarize
from headspan.binarization.punctuation import Inventory
from headspan.binarization.styles import Style, binarize, group_at_punctuation
from headspan.trees import Governors, Tree, compute_governors

ModeName = Literal["lex-latent", "lex-head", "lex-left", "lex-right", "con", "con-latent"]


@dataclass(frozen=True, kw_only=True)
class Mode:
    """A conversion of gold trees into forests.

    Attributes:
        lexicalized: Whether the forest's trees have heads.
        latent: Whether the forest has every binarization, instead of one.
        default_heads: The head source to use if none is specified.
        takes_heads: Whether the user may specify a head source.
    """

    lexicalized: bool
    latent: bool
    default_heads: str | None = None
    takes_heads: bool = True

    def target(
        self, tree: Tree, style: Style = "plain", marks: Inventory | None = None, arcs: Governors | None = None
    ) -> Target:
        """Convert a gold tree into its forest.

        Args:
            tree: The gold tree. It needs head children unless the mode is latent.
            style: How binarization treats punctuation.
            marks: The punctuation inventory, or None for the default.
            arcs: Dependencies that a lexicalized mode preserves, if they are compatible with `tree` and `style` is
                plain. Otherwise the binary tree determines the arcs.

        Returns:
            The tree with its forest.

        Raises:
            UsageError: A phrase has no head child, and the mode needs one.
        """
        binary = None
        if arcs and self.lexicalized and style == "plain":
            binary = binarize_by_arcs(tree, arcs)
        if binary is None and (not self.latent or tree.head_child is not None):
            binary = binarize(tree, style, marks)
        governors = compute_governors(binary) if binary and self.lexicalized else None
        if binary and not self.latent:
            return Target(debinarize(binary) if style == "raised" else tree, binary, governors)
        return Target(tree, group_at_punctuation(tree, marks) if style == "aware" else tree, governors)


MODES: dict[ModeName, Mode] = {
    "lex-latent": Mode(lexicalized=True, latent=True),
    "lex-head": Mode(lexicalized=True, latent=False),
    "lex-left": Mode(lexicalized=True, latent=False, default_heads="left", takes_heads=False),
    "lex-right": Mode(lexicalized=True, latent=False, default_heads="right", takes_heads=False),
    "con": Mode(lexicalized=False, latent=False, default_heads="left"),
    "con-latent": Mode(lexicalized=False, latent=True, takes_heads=False),
}
