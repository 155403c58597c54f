import gzip
import shutil

import pytest

from headspan.experiments import ChecksumCache, RecipeFile, StudyPlan

GRID = """\
seeds = [1, 2, 3]
settings.epochs = 2

[studies.modes]
treebanks = ["sample"]
headline = ["latent"]
conditions.con = { mode = "con" }
conditions.latent = {}
conditions.learned = { mode = "con", heads = "selector" }
conditions.arcs = { mode = "lex-head", heads = "dependencies" }

[studies.again]
treebanks = ["sample"]
conditions.spelled-out = { mode = "lex-latent", lr = 0.001 }
"""


def compute_keys(file, data, **options):
    return {cell.label: cell.key for cell in StudyPlan(RecipeFile(file), ChecksumCache(data, {}), **options).cells}


def find_changed_labels(before, after):
    return {label.removeprefix("sample.") for label in before if before[label] != after[label]}


def test_cells_are_unique_and_ordered_by_first_seed_then_headline(recipe, data):
    labels = [label.removeprefix("sample.").removeprefix("modes.") for label in compute_keys(recipe(GRID), data)]
    assert labels[:7] == ["selector.1", "con.1", "latent.1", "learned.1", "arcs.1", "latent.2", "latent.3"]
    assert labels[7:] == ["selector.2", "selector.3", "con.2", "con.3", "learned.2", "learned.3", "arcs.2", "arcs.3"]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("train.conllu", {"selector.1", "modes.learned.1", "modes.arcs.1"}),
        ("test.conllu", {"modes.latent.1", "modes.arcs.1"}),
        ("test.mrg", {"modes.con.1", "modes.latent.1", "modes.learned.1", "modes.arcs.1"}),
    ],
)
def test_changed_file_invalidates_only_dependent_cells(recipe, data, file, expected):
    before = compute_keys(recipe(GRID), data, seeds=[1])
    (data / "sample" / file).write_text((data / "sample" / file).read_text().replace("The", "A"))
    assert find_changed_labels(before, compute_keys(recipe(GRID), data, seeds=[1])) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('con = { mode = "con" }', 'con = { mode = "con", lr = 0.01 }', {"modes.con.1"}),
        ("settings.epochs = 2", "settings.epochs = 2\nselector-epochs = 3", {"selector.1", "modes.learned.1"}),
        ("settings.epochs = 2", "settings = { epochs = 2, skip_checkpoints = true, clip = 5 }", set()),
    ],
)
def test_changed_setting_invalidates_only_dependent_cells(recipe, data, old, new, expected):
    assert (
        find_changed_labels(
            compute_keys(recipe(GRID), data, seeds=[1]), compute_keys(recipe(GRID.replace(old, new)), data)
        )
        == expected
    )


def test_table_is_hashed_by_content(recipe, data, tmp_path):
    file = recipe(GRID.replace('con = { mode = "con" }', 'con = { mode = "con", heads = "my-rules" }'))
    (tmp_path / "my-rules").write_text("NP right edge\n")
    before = compute_keys(file, data, seeds=[1])
    (tmp_path / "my-rules").write_text("NP left edge\n")
    assert find_changed_labels(before, compute_keys(file, data)) == {"modes.con.1"}


def test_keys_ignore_paths_line_endings_and_compression(recipe, data, tmp_path):
    before, moved = compute_keys(file := recipe(GRID), data), shutil.move(data, tmp_path / "moved")
    for trees in moved.glob("*/*.mrg"):
        trees.with_suffix(".gz").write_bytes(gzip.compress(trees.read_bytes().replace(b"\n", b"\r\n")))
    file.write_text(file.read_text() + 'trees = "sample/{split}.gz"\n')
    assert compute_keys(file, moved) == before


def test_missing_setting_is_hashed_with_its_default(recipe):
    identity = StudyPlan(RecipeFile(recipe(GRID)), str).cells[1].identity
    previous_settings = {name: value for name, value in identity.settings.items() if name != "word_shapes"}
    assert identity.model_copy(update={"settings": previous_settings}).key == identity.key
    assert identity.model_copy(update={"settings": previous_settings | {"word_shapes": True}}).key != identity.key


def test_a_treebank_without_a_named_source_has_no_such_cell(recipe):
    study = '[studies.s]\ntreebanks = ["sample", "other"]\nconditions.r = { mode = "con", heads = "rules" }'
    plan = StudyPlan(RecipeFile(recipe(f'treebanks.other.heads.rules = "negra"\n{study}')), str)
    assert [(cell.label, cell.heads["heads"].source) for cell in plan.cells] == [("other.s.r.1", "negra")]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("seeds =", "seed =", 1, "seed is no key of a recipe; did you mean 'seeds'?"),
        ("[1, 2, 3]", "3", 1, "seeds can't be 3"),
        ("settings.epochs", "epochs", 2, "a training setting goes under settings"),
        ("settings.epochs", "settings.epoch", 2, "there is no setting 'epoch'; did you mean 'epochs'?"),
        ("epochs = 2", 'epochs = "two"', 2, "the setting 'epochs' can't be 'two'"),
        ("epochs = 2", "epochs = two", 2, "this is not valid TOML"),
        ("epochs = 2", "seed = 2", 2, "list the seeds at the top"),
        ('treebanks = ["sample"]\nheadline', 'treebanks = ["smaple"]\nheadline', 5, "did you mean 'sample'?"),
        ('treebanks = ["sample"]\nheadline', "headline", 4, "studies.modes.treebanks is required"),
        ('headline = ["latent"]', 'compare = [\n["con", "lex"],\n]', 6, "there is no condition 'lex'"),
        ('headline = ["latent"]', 'measures = ["accuracy"]', 6, "there is no measure 'accuracy'"),
        ('headline = ["latent"]', "published.f1.con.ptb = 95.8", 6, "there is no treebank 'ptb'"),
        ('headline = ["latent"]', 'task = "heads"', 7, "there is no key, in the task heads, 'mode'"),
        ("latent = {}", 'latent = { mode = "lex-head" }', 8, "for latent on sample, lex-head trains on given heads"),
        ('"selector"', '"colins"', 9, "did you mean 'collins'?"),
        ('"selector"', '{ source = "left" }', 9, "a head source is a name"),
    ],
)
def test_invalid_recipe_reports_line_and_message(cli, recipe, data, old, new, line, message):
    file = recipe(GRID.replace(old, new))
    status, _, err = cli("study", file, "--data", data, "--dry-run")
    assert status == 1, err
    assert err.startswith(f"error: {file}, line {line}: "), err
    assert message in err, err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--study", "mode"], "there is no study 'mode'; did you mean 'modes'?"),
        (["--set", "epochs"], "--set takes KEY=VALUE"),
        (["--set", "epochs=0"], "error: the setting 'epochs' can't be 0"),
        (["--data", "nowhere"], "train.mrg: no such file"),
        (["--report-only"], "contains no results"),
        (["--page", __file__], "the page needs the line"),
    ],
)
def test_invalid_options_are_rejected(cli, recipe, data, tmp_path, options, message):
    status, _, err = cli("study", recipe(GRID), "--data", data, "--out", tmp_path / "out", *options)
    assert status == 1, err
    assert message in err, err
    assert not (tmp_path / "out").exists(), err


def test_a_dry_run_lists_the_cells_and_reads_the_data(cli, recipe, data, tmp_path):
    file = recipe(GRID)
    file.write_text(file.read_text() + "most = 20\n")
    arguments = "study", file, "--data", data, "--out", tmp_path / "out", "--dry-run"
    out = cli(*arguments).out
    assert out.count("not run") == 15
    assert "15 of 15 cells would run" in out
    assert {"sample/test.conllu 20", "sample/train.mrg 8"} < {" ".join(line.split()) for line in out.splitlines()}
    assert not (tmp_path / "out").exists()

    shutil.copy(data / "sample/test.conllu", data / "sample/dev.conllu")
    status, _, err = cli(*arguments)
    assert status == 1
    assert "dev.conllu, line " in err
    assert "does not belong to the treebank" in err
