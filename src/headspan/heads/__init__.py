"""Head finders: each takes a stream of trees, and yields them with every phrase's `head_child`.

Those here need no model. `headspan.head_finder` opens any source by name, the neural ones too.
"""

from headspan.heads.accuracy import HeadScore, evaluate
from headspan.heads.alignment import Alignment
from headspan.heads.finders import LEFTMOST, RIGHTMOST, HeadFinder, LocalFinder, MarkedHeads
from headspan.heads.induced import DependencyHeads, with_arcs
from headspan.heads.lookup import Lookup, count_heads
from headspan.heads.rule_tables import RULE_SETS, RuleTable, rules
from headspan.heads.transfer import LABEL_MAPS, LabelMap, Transferred, label_map

__all__ = [
    "LABEL_MAPS",
    "LEFTMOST",
    "RIGHTMOST",
    "RULE_SETS",
    "Alignment",
    "DependencyHeads",
    "HeadFinder",
    "HeadScore",
    "LabelMap",
    "LocalFinder",
    "Lookup",
    "MarkedHeads",
    "RuleTable",
    "Transferred",
    "count_heads",
    "evaluate",
    "label_map",
    "rules",
    "with_arcs",
]
