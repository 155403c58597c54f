"""The analysis of heads in Hou & Li: their Tables 5 to 9 and 14 to 16."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from headspan.binarization import debinarize, has_groups
from headspan.errors import UsageError
from headspan.heads import DependencyHeads, HeadFinder
from headspan.parsing import Parser, Sentence
from headspan.reports import Table, TableCell, plot_bars, render_html_page, to_percentage
from headspan.trees import Governors, Punctuation, Tree, compute_governors

Source = HeadFinder | Parser | list[Sentence]
"""A head finder marks the gold trees. A parser parses their words. A list has existing parses of them."""

_HeadedTree = tuple[Tree, Governors] | None

_ROOT = "ROOT"
_MAX_HEADS, _MAX_WORDS, _MAX_ARCS, _MAX_DISTANCE = 4, 8, 10, 10
_MAX_PHRASES, _MIN_HEAD_PERCENTAGE, _MIN_ARC_PERCENTAGE = 10, 1.0, 0.5
_ARC_METRICS = ["Leftward %", "Rightward %", "Arc distance", "Root distance"]
TITLES = {
    "attachment": "Agreement with the reference",
    "arcs": "Direction and distance",
    "heads": "Head children by phrase",
    "headwords": "Headwords by phrase",
    "dependencies": "Dependencies between tags",
}


@dataclass
class HeadProfile:
    """Statistics of the heads from one source. An offset is a dependent's index minus its governor's index."""

    heads: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    headwords: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    dependencies: Counter[tuple[str, str]] = field(default_factory=Counter)
    offsets: Counter[int] = field(default_factory=Counter)
    root_positions: Counter[int] = field(default_factory=Counter)

    def add(self, tree: Tree, governors: Governors, tags: list[str]) -> None:
        """Add one sentence to the statistics.

        Args:
            tree: The tree, with head children marked.
            governors: The index of each word's governor, or None for the root.
            tags: The gold tag of each word.
        """
        word_indices = count()

        def visit_node(node: Tree, children: list[tuple[str, str]]) -> tuple[str, str]:
            """Return the label and headword of `node`."""
            if node.word:
                return tags[next(word_indices)], node.word
            label, word = children[node.head_child or 0]
            if not node.is_wrapper:
                self.heads[node.label][label] += 1
                self.headwords[node.label][word] += 1
            return node.label, word

        tree.fold(visit_node)
        for word, governor in enumerate(governors):
            self.dependencies[_ROOT if governor is None else tags[governor], tags[word]] += 1
            if governor is None:
                self.root_positions[word + 1] += 1
            else:
                self.offsets[word - governor] += 1

    def compute_percentages(self) -> dict[str, dict[str, float]]:
        """Return the values by table and row, omitting rare rows. The result contains no treebank text."""
        heads = {
            f"{phrase} {head}": percentage
            for phrase, children in _sort_by_frequency(self.heads)[:_MAX_PHRASES]
            for head, frequency in children.most_common()
            if (percentage := to_percentage(frequency, children.total())) >= _MIN_HEAD_PERCENTAGE
        }
        dependencies = {
            " ".join(pair): percentage
            for pair, frequency in self.dependencies.most_common()
            if (percentage := to_percentage(frequency, self.dependencies.total())) >= _MIN_ARC_PERCENTAGE
        }
        tables = {"heads": heads, "dependencies": dependencies, "arcs": _compute_arc_metrics(self)}
        return {key: {row: round(value, 1) for row, value in rows.items()} for key, rows in tables.items()}


@dataclass
class HeadAnalysis:
    """The head statistics of one source, and its agreement with a reference.

    Attributes:
        profiles: The statistics by source name: the analyzed source first, then any reference.
        sentences: The number of analyzed sentences.
        skipped_count: The number of sentences for which a source has no arcs.
        agreement: The counts of words and of correct directed and undirected arcs, with and without punctuation.
        by_sentence: The same counts per sentence, without punctuation. They are empty for a skipped sentence.
    """

    profiles: dict[str, HeadProfile]
    sentences: int = 0
    skipped_count: int = 0
    agreement: dict[str, Counter[str]] = field(default_factory=lambda: {"all": Counter(), "no punctuation": Counter()})
    by_sentence: list[Counter[str]] = field(default_factory=list)

    def build_tables(self) -> dict[str, Table]:
        """Return the tables by their keys in `TITLES`. `attachment` is present only if there is a reference."""
        attachment: list[list[TableCell]] = [
            [
                name,
                counts["words"],
                to_percentage(counts["directed"], counts["words"]),
                to_percentage(counts["undirected"], counts["words"]),
            ]
            for name, counts in self.agreement.items()
        ]
        rows = {
            "heads": (["Phrase", "Head", "Count", "%"], _iter_head_rows),
            "headwords": (["Phrase", "Headwords"], _iter_headword_rows),
            "dependencies": (["Head", "Dependent", "Count", "%"], _iter_dependency_rows),
            "arcs": (_ARC_METRICS, _iter_arc_rows),
        }
        tables = {
            key: Table(
                ["Source", *columns],
                [[name, *row] for name, profile in self.profiles.items() for row in iter_rows(profile)],
            )
            for key, (columns, iter_rows) in rows.items()
        }
        for key in ("heads", "headwords"):
            tables[key] = _group_by_phrase(tables[key])
        if len(self.profiles) > 1:
            tables["attachment"] = Table(["Words", "Count", "UAS", "UUAS"], attachment)
        return {key: tables[key] for key in TITLES if key in tables}

    def to_html(self) -> str:
        """Return a self-contained HTML page with the tables and plots."""
        plots = {"arcs": self._plot_offsets(), "dependencies": self._plot_dependencies()}
        sections = [(TITLES[key], plots.get(key, "") + table.to_html()) for key, table in self.build_tables().items()]
        return render_html_page(
            f"Heads: {' and '.join(self.profiles)}", f"Over {self.sentences:,} sentences.", sections
        )

    def _plot_offsets(self) -> str:
        offsets = [offset for offset in range(-_MAX_DISTANCE, _MAX_DISTANCE + 1) if offset]
        series = {}
        for name, profile in self.profiles.items():
            clipped = Counter(max(-_MAX_DISTANCE, min(offset, _MAX_DISTANCE)) for offset in profile.offsets.elements())
            series[name] = [to_percentage(clipped[offset], clipped.total()) for offset in offsets]
        labels = [f"≤{offsets[0]}", *map(str, offsets[1:-1]), f"≥{offsets[-1]}"]
        return plot_bars(labels, series, "Offset of the dependent from its governor", "% of arcs")

    def _plot_dependencies(self) -> str:
        counters = {name: profile.dependencies for name, profile in self.profiles.items()}
        pairs = [pair for pair, _ in sum(counters.values(), Counter()).most_common(_MAX_ARCS)]
        series = {
            name: [to_percentage(counts[pair], counts.total()) for pair in pairs] for name, counts in counters.items()
        }
        return plot_bars([" → ".join(pair) for pair in pairs], series, "Head → dependent", "% of arcs")


def analyze(trees: Iterable[Tree], sources: Mapping[str, Source]) -> HeadAnalysis:
    """Compute statistics of the heads that a head finder or parser assigns.

    Args:
        trees: The gold trees, whose tags are used for all sources.
        sources: By name, the source to analyze and optionally a reference.

    Returns:
        The analysis. A sentence for which either source has no arcs is skipped for both.

    Raises:
        UsageError: If there are not one or two sources, a model predicts no heads, or every sentence is skipped.
    """
    if len(sources) not in (1, 2):
        raise UsageError(f"sources has {len(sources)} entries; expected one source, and at most one reference")
    trees = [debinarize(tree) if has_groups(tree) else tree for tree in trees]
    analysis = HeadAnalysis({name: HeadProfile() for name in sources})
    punctuation = Punctuation.learn(trees)
    for tree, *results in zip(trees, *(_iter_headed_trees(source, trees) for source in sources.values()), strict=True):
        marked = [result for result in results if result]
        analysis.by_sentence.append(Counter())
        if len(marked) < len(results):
            analysis.skipped_count += 1
            continue
        analysis.sentences += 1
        tags = tree.tags()
        for profile, (source_tree, governors) in zip(analysis.profiles.values(), marked, strict=True):
            profile.add(source_tree, governors, tags)
        predicted, reference = marked[0][1], marked[-1][1]
        for word, governor in enumerate(predicted):
            is_correct = governor == reference[word]
            is_reversed = governor is not None and reference[governor] == word
            counters = [analysis.agreement["all"], analysis.agreement["no punctuation"], analysis.by_sentence[-1]]
            for counts in counters[:1] if tags[word] in punctuation.tags else counters:
                counts.update(words=1, directed=is_correct, undirected=is_correct or is_reversed)
    if not analysis.sentences:
        raise UsageError(f"none of the {len(trees):,} sentences has heads from every source")
    return analysis


def _iter_headed_trees(source: Source, trees: list[Tree]) -> Iterator[_HeadedTree]:
    if isinstance(source, Parser):
        if not source.finds_heads:
            raise UsageError(f"a model trained as {source.model.config.mode} finds no heads to analyze")
        source = list(source.parse_tokens_many(tree.leaves() for tree in trees))
    if isinstance(source, list):
        return ((sentence.tree, sentence.heads) if sentence.tree and sentence.heads else None for sentence in source)
    if isinstance(source, DependencyHeads):
        return ((tree, arcs) if arcs else None for tree, arcs in source.mark_with_arcs(trees))
    return ((tree, compute_governors(tree)) for tree in source.mark(trees))


def _group_by_phrase(table: Table) -> Table:
    """Sort the rows of `table` so that both sources' rows for a phrase are adjacent."""
    phrases = list(dict.fromkeys(row[1] for row in table.rows))
    return Table(table.columns, sorted(table.rows, key=lambda row: phrases.index(row[1])))


def _sort_by_frequency(counters: Mapping[str, Counter[str]]) -> list[tuple[str, Counter[str]]]:
    return sorted(counters.items(), key=lambda item: (-item[1].total(), item[0]))


def _iter_head_rows(profile: HeadProfile) -> Iterator[list[TableCell]]:
    for phrase, heads in _sort_by_frequency(profile.heads):
        for head, frequency in heads.most_common(_MAX_HEADS):
            yield [phrase, head, frequency, to_percentage(frequency, heads.total())]


def _iter_headword_rows(profile: HeadProfile) -> Iterator[list[TableCell]]:
    for phrase, words in _sort_by_frequency(profile.headwords):
        yield [phrase, " ".join(word for word, _ in words.most_common(_MAX_WORDS))]


def _iter_dependency_rows(profile: HeadProfile) -> Iterator[list[TableCell]]:
    for pair, frequency in profile.dependencies.most_common(_MAX_ARCS):
        yield [*pair, frequency, to_percentage(frequency, profile.dependencies.total())]


def _iter_arc_rows(profile: HeadProfile) -> Iterator[list[TableCell]]:
    yield [*_compute_arc_metrics(profile).values()]


def _compute_arc_metrics(profile: HeadProfile) -> dict[str, float]:
    arcs, leftward = (
        profile.offsets.total(),
        sum(frequency for offset, frequency in profile.offsets.items() if offset < 0),
    )
    metrics = (
        to_percentage(leftward, arcs),
        to_percentage(arcs - leftward, arcs),
        _compute_mean_distance(profile.offsets),
        _compute_mean_distance(profile.root_positions),
    )
    return dict(zip(_ARC_METRICS, metrics, strict=True))


def _compute_mean_distance(distances: Counter[int]) -> float:
    return sum(abs(distance) * frequency for distance, frequency in distances.items()) / max(distances.total(), 1)
