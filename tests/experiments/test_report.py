import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headspan.experiments import CellRecord, RecipeFile, ResultStore, StudyPlan, StudyReport
from headspan.experiments.aggregation import StudyStatistics
from headspan.experiments.plan import GridKey
from headspan.experiments.records import PackedCounts, SplitScores, TaskResult
from headspan.scoring.significance import compare_runs
from support import DATA

STUDY = """\
seeds = [1, 2, 3]
[studies.s]
treebanks = ["sample"]
conditions = { a.mode = "con", b.mode = "con-latent", c.mode = "lex-left" }
published.f1 = { a.sample = 90, b.sample = 90.5 }
claims = [
  { says = "b wins", conditions = ["b", "a"] },
  { says = "a wins", conditions = ["a", "b"] },
  { says = "c wins", conditions = ["c", "a"] },
]
"""


def make_counts(matched):
    """Return counts of shape [sentence, 1, 3], for sentences with ten brackets each."""
    return np.array([[(count, 10, 10)] for count in matched])


def render_report(file, directory, matched):
    """Store records and return their report. `matched` has the per-sentence count by condition and seed."""
    plan, results = StudyPlan(RecipeFile(file), str), ResultStore(directory)
    for grid_key, cells in plan.grid.items():
        for seed, count in matched.get(grid_key.condition, {}).items():
            scores = SplitScores(tallies={"brackets": PackedCounts.from_rows(make_counts([count] * 30))})
            training = {"steps": 200, "dev_f1": [5 * count, 10 * count]}
            outcome = TaskResult(hardware="abacus", training=training, scores={"dev": scores, "test": scores})
            record = CellRecord(label="", seconds=1, versions={}, identity=cells[seed].identity, outcome=outcome)
            results.save(cells[seed], record)
    StudyReport(plan, ResultStore(directory)).write()
    return (directory / "report.md").read_text("utf-8")


def test_only_shared_seeds_are_paired(recipe, tmp_path):
    report = render_report(recipe(STUDY), tmp_path, {"a": {1: 7, 2: 6, 3: 2}, "b": {1: 8, 2: 7}})
    assert "| sample | a | 3 | 50.00 ± 26.46 | 50.00 ± 26.46 | 90.00 |" in report
    assert "| sample | c | not run |" in report
    assert "| b wins | sample: F1 of b − a | +0.50 | +10.00 (+10.00 to +10.00) | 2 | supports |" in report
    assert re.findall(r"\| (\w wins) .* \| ([a-z ]+) \|", report)[1:] == [
        ("a wins", "contradicts"),
        ("c wins", "no result"),
    ]


def test_high_seed_variance_is_inconclusive(recipe, tmp_path):
    report = render_report(recipe(STUDY), tmp_path, {"a": {1: 5, 2: 5, 3: 5}, "b": {1: 6, 2: 9, 3: 5}, "c": {3: 6}})
    assert re.findall(r"wins .* \| ([a-z ,]+) \|", report) == ["cannot tell", "cannot tell", "supports, for one seed"]


def test_curves_have_a_point_for_each_epoch_of_each_seed(recipe, tmp_path):
    file = recipe(STUDY + "curves = true\n")
    report = render_report(file, tmp_path, {"a": {1: 7, 2: 6}, "b": {1: 8}})
    statistics = StudyStatistics(StudyPlan(RecipeFile(file), str), ResultStore(tmp_path))
    assert statistics.collect_curves(GridKey("s", "sample", "a")) == [[(100, 35), (200, 70)], [(100, 30), (200, 60)]]
    assert "(plots/s.sample.svg)" in report
    assert re.findall(r"> ([abc])<", (tmp_path / "plots/s.sample.svg").read_text("utf-8")) == ["a", "b"]


@pytest.mark.parametrize("text", ["<script>a</script>", "[a](b) *c* _d_ | `e` $f$ &lt;"])
def test_recipe_text_is_escaped(recipe, tmp_path, text):
    from markdown_it import MarkdownIt

    study = f'title = "{text}"\n[studies."../{text}"]\ntext = "{text}"\ntreebanks = ["sample"]\n'
    markdown = render_report(
        recipe(f'{study}conditions = {{ a = {{}}, "{text}".lr = 1 }}'), tmp_path, {"a": {1: 1}, text: {1: 2}}
    )
    for page in (
        MarkdownIt("js-default", {"html": True}).render(markdown),
        (tmp_path / "report.html").read_text("utf-8"),
    ):
        assert re.search("<script|<a |<em|<code", page) is None
        assert page.count(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")) >= 5
    assert len(list(tmp_path.glob("plots/*.svg"))) == 1


@given(
    st.lists(st.lists(st.lists(st.integers(0, 100_000), min_size=3, max_size=3), min_size=2, max_size=2), min_size=1)
)
def test_packed_counts_round_trip(parts):
    counts = np.array(parts)
    counts[..., 1:] += counts[..., :1]
    assert np.array_equal(PackedCounts.from_rows(counts, ["a", "b"]).array, counts)


def test_interval_coverage_includes_seed_variance():
    rng, covered, covered_with_one_seed = np.random.default_rng(0), 0, 0
    for _ in range(200):
        pairs = [[make_counts(rng.binomial(10, rng.normal(0.7, 0.05), 100)) for _ in "ab"] for _ in range(3)]
        three_seeds, one_seed = compare_runs(pairs, samples=300), compare_runs(pairs[:1], samples=300)
        covered += three_seeds.low <= 0 <= three_seeds.high
        covered_with_one_seed += one_seed.low <= 0 <= one_seed.high
    assert covered_with_one_seed < 120 < 186 <= covered < 200


def test_records_of_format_1_give_their_report(cli, tmp_path):
    directory = shutil.copytree(DATA / "formats/study-1", tmp_path / "study")
    assert cli("study", directory / "recipe.toml", "--out", directory, "--report-only").out.startswith("Cells: 4 done.")
    report = (directory / "report.md").read_text("utf-8")
    assert [line for line in (directory / "expected.md").read_text("utf-8").splitlines() if line not in report] == []

    record = next(directory.glob("cells/*latent*"))
    record.write_text(record.read_text().replace('"totals":[', '"totals":[1', 1))
    err = cli("study", directory / "recipe.toml", "--out", directory, "--report-only").err
    assert err.startswith(f"error: {record}: the file is corrupt")
