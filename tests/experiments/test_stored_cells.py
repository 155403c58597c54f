"""Compatibility with stored cells: option names, setting names and record keys must not be renamed.

Option and setting names are hashed into a cell's key, so renaming one silently reruns the stored cells. Unknown record
keys are ignored on loading, so renaming one silently drops its value.
"""

import json

import pytest

from headspan.experiments import ChecksumCache, RecipeFile, ResultStore, StudyPlan
from headspan.experiments.measures import BREAKDOWNS, MEASURES
from headspan.experiments.records import read_record
from support import DATA, EXAMPLES, ROOT

RELEASED_STUDY = DATA / "formats/study-1"
OBSOLETE_SETTINGS = {("settings", "from_"), ("settings", "function_tags")}
"""Two records of the released sample have these as null. No study can set them."""
STORED_STUDIES = pytest.mark.parametrize(
    ("recipe_file", "directory"),
    [(RELEASED_STUDY / "recipe.toml", RELEASED_STUDY), (ROOT / "recipes/open.toml", ROOT / "results")],
    ids=["study-1", "results"],
)


def load_records(directory):
    """Return the raw JSON of each record in `directory`, by file."""
    records = {file: json.loads(file.read_text("utf-8")) for file in directory.glob("cells/*.json")}
    assert records
    return records


def flatten_json(value, path=()):
    """Return the leaves of nested dictionaries, by key path."""
    if not isinstance(value, dict) or not value:
        return {path: value}
    return {leaf: item for key in value for leaf, item in flatten_json(value[key], (*path, key)).items()}


def find_mismatches(expected, actual):
    """Return the key paths whose value in `expected` is missing or different in `actual`, which may have more keys."""
    leaves = flatten_json(actual)
    return [path for path, value in flatten_json(expected).items() if path not in leaves or leaves[path] != value]


@STORED_STUDIES
def test_every_stored_cell_is_planned_with_its_stored_identity(recipe_file, directory):
    results = ResultStore(directory)
    cells = {
        cell.key: cell for cell in StudyPlan(RecipeFile(recipe_file), ChecksumCache(None, results.checksums)).cells
    }
    for file, stored in load_records(directory).items():
        cell = cells.get(read_record(file).identity.key)
        assert cell is not None, f"{file.name} would be rerun"
        assert results.get_status(cell) == "done", file.name
        mismatches = find_mismatches(stored["identity"], cell.identity.model_dump(mode="json"))
        assert set(mismatches) <= OBSOLETE_SETTINGS, file.name


@STORED_STUDIES
def test_loading_a_record_preserves_every_stored_key(recipe_file, directory):
    for file, stored in load_records(directory).items():
        assert find_mismatches(stored, read_record(file).model_dump(mode="json")) == [], file.name


@STORED_STUDIES
def test_every_stored_score_is_read_by_a_measure_or_breakdown(recipe_file, directory):
    for file, stored in load_records(directory).items():
        task = stored["identity"]["task"]
        for scores in stored["outcome"]["scores"].values():
            assert scores["tallies"].keys() <= {measure.tally for measure in MEASURES[task].values()}, file.name
            assert scores["breakdowns"].keys() <= BREAKDOWNS[task].keys(), file.name
            if task != "heads":  # this task stores alignment statistics, which no measure reads
                required = {name for name, measure in MEASURES[task].items() if measure.tally is None}
                has_figures = task != "parse" or "directed" in scores["tallies"]
                assert not has_figures or required <= scores["figures"].keys(), file.name


def test_a_new_run_writes_the_keys_of_the_released_records(cli, tiny, tmp_path):
    def collect_key_paths(directory):
        # The rows of a breakdown, at depth 6, depend on the predictions.
        return {
            (record["label"], *(path[:5] if {"breakdowns", "reference"} & {*path} else path))
            for record in load_records(directory).values()
            for path in flatten_json(record)
            if path[1:] not in OBSOLETE_SETTINGS
        }

    options = "--data", EXAMPLES, "--out", tmp_path, "--set", "epochs=1"
    status, _, err = cli("study", RELEASED_STUDY / "recipe.toml", *options, *tiny)
    assert status == 0, err
    assert collect_key_paths(RELEASED_STUDY) - collect_key_paths(tmp_path) == set()
