"""The ten real treebanks, and the outputs of the real EVALB."""

import json
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from headspan import HeadspanError, Tree, chart, head_finder, heads, read_trees
from headspan.binarization import MODES, binarize, debinarize, punctuation_arcs
from headspan.scoring import count_sentence, load_parameters, score_files
from headspan.trees import Punctuation, clean, compute_governors

# Sentences and tokens of each split as published, and the trees with no words among them.
SIZES = {
    "en_masc": ({"train": (26926, 429111), "dev": (1994, 38414), "test": (2324, 42217)}, 3),
    "en_craft": ({"train": (18951, 493380), "dev": (2780, 67652), "test": (9099, 232619)}, 0),
    "en_wsj_sample": ({"train": (3068, 73842), "dev": (328, 7951), "test": (518, 12291)}, 0),
    "en_mctb": (
        {
            "test_dialogue": (1000, 13509),
            "test_forum": (1000, 22012),
            "test_law": (1000, 25585),
            "test_literature": (1000, 23238),
            "test_review": (1000, 13297),
        },
        0,
    ),
    "en_gum": ({"train": (10224, 177410), "dev": (1575, 28119), "test": (1464, 28397), "test2": (1334, 17799)}, 0),
    "zh_sinica": ({"train": (7982, 80713), "dev": (999, 10293), "test": (1019, 10617)}, 0),
    "fr_sequoia": ({"train": (2231, 48086), "dev": (412, 9488), "test": (456, 9464)}, 0),
    "de_pcc": ({"train": (1724, 26414), "dev": (233, 3532), "test": (236, 3276)}, 0),
    "nl_alpino": ({"train": (5708, 113181), "dev": (714, 13580), "test": (714, 14017)}, 0),
    "ja_keyaki": ({"train": (6603, 122340), "dev": (550, 9619), "test": (776, 17361)}, 1),
}


@pytest.fixture(scope="module", params=SIZES)
def treebank(request, real_data_directory):
    name = request.param
    directory = real_data_directory / "treebanks" / name
    return name, cache(
        lambda split: list(read_trees(directory / f"{split}.mrg", remove_star_leaves=name == "ja_keyaki"))
    )


def test_every_split_is_read_completely(treebank, caplog):
    name, read_split = treebank
    splits, wordless_count = SIZES[name]
    for split, (sentences, tokens) in splits.items():
        assert sum(len(tree.leaves()) for tree in read_split(split)) == tokens
        assert len(read_split(split)) + caplog.text.count(f"{split}.mrg") == sentences
    assert len(caplog.records) == caplog.text.count("has no words") == wordless_count


def test_no_training_tree_has_an_empty_forest(treebank):
    name, read_split = treebank
    trees = (
        read_split("train")
        if "train" in SIZES[name][0]
        else [tree for split in SIZES[name][0] for tree in read_split(split)]
    )
    punctuation = Punctuation.learn(trees)
    assert punctuation.tags
    for tree in trees:
        # Every latent forest has at min_percent these spans, and no fewer arcs.
        spans = np.where(MODES["lex-latent"].target(tree, "aware").spans(), 0, -np.inf)
        arcs = np.where(punctuation_arcs([word in punctuation for word in tree.leaves()]), 0, -np.inf)
        assert chart.best_tree(spans, arcs)[0] == 0


RULES = {"en": "collins modcollins", "fr": "french french_dybro", "de": "negra"}


def test_debinarizing_restores_the_first_trees_of_each_split(treebank, real_data_directory):
    name, read_split = treebank
    for split in SIZES[name][0]:
        finders = list(map(head_finder, ["left", "right", *RULES.get(name[:2], "").split()]))
        finders += map(head_finder, (real_data_directory / "treebanks" / name).glob(f"{split}.*conllu"))
        finders += [head_finder("chinese", label_map="sinica-ctb")] * (name == "zh_sinica")
        written = list(map(str, islice(read_split(split), 2000)))
        for finder in finders:
            for tree, text in zip(finder.mark(read_split(split)), written, strict=False):
                assert str(debinarize(binarize(tree, "aware"))) == str(debinarize(binarize(tree, "plain"))) == text


@pytest.mark.parametrize(
    ("name", "deps", "min_percent", "max_percent"), [("en_wsj_sample", "sd.", 95, 100), ("de_pcc", "", 50, 72)]
)
def test_lex_head_keeps_the_compatible_arcs_and_every_tree(real_data_directory, name, deps, min_percent, max_percent):
    directory, is_retained = real_data_directory / "treebanks" / name, []
    for tree, arcs in heads.with_arcs(
        head_finder(directory / f"train.{deps}conllu"), read_trees(directory / "train.mrg")
    ):
        target = MODES["lex-head"].target(tree, arcs=arcs)
        assert debinarize(target.required) == tree
        assert target.governors in (arcs, compute_governors(tree))
        is_retained.append(target.governors == arcs)
    assert min_percent < 100 * np.mean(is_retained) < max_percent


def test_keyaki_s_stars_are_words_until_the_option_is_given(real_data_directory, caplog):
    assert sum(len(tree.leaves()) for tree in read_trees(real_data_directory / "treebanks/ja_keyaki/dev.mrg")) > 9619
    assert caplog.text.count("--remove-star-leaves") == 1


def test_native_bracket_files(real_data_directory):
    native = real_data_directory / "treebanks/native"
    for file, treebank in [("wsj_sample/wsj_0003.mrg", "en_wsj_sample"), ("masc/117CWL009.mrg", "en_masc")]:
        directory, trees = real_data_directory / "treebanks" / treebank, list(read_trees(native / file))
        rows = map(str.split, (directory / "train.docs.tsv").read_text().splitlines())
        first, count = next(map(int, numbers) for name, *numbers in rows if Path(file).stem in name)
        lines = (directory / "train.mrg").read_text("utf-8").split("\n")[first - 1 : first - 1 + count]
        assert trees == [clean(Tree.from_string(line)) for line in lines]
    with pytest.raises(HeadspanError, match=r"line 403: .*part-of-speech tag"):
        list(read_trees(native / "masc/lw1.mrg"))
    tagged, untagged = (read_trees(native / f"wsj_sample/wsj_0003.{suffix}") for suffix in ("mrg", "prd"))
    assert [tree.chains() for tree in untagged] == [tree.chains() for tree in tagged]


@pytest.mark.parametrize(
    ("domain", "f1"), [("dialogue", 85.56), ("forum", 86.33), ("law", 91.50), ("literature", 84.96), ("review", 83.89)]
)
def test_a_published_parser_gets_its_evalb_score(real_data_directory, domain, f1):
    """The exception is the reviews, where EVALB skips a sentence whose words differ, and gives 83.87."""
    directory, name = real_data_directory / "treebanks/en_mctb", f"test_{domain}.mrg"
    assert (
        round(score_files(directory / name, directory / "peer_inorder_bert" / name, load_parameters("nk")).all.f1, 2)
        == f1
    )


def test_each_sentence_that_evalb_scores_gets_its_counts(real_data_directory):
    directory, compared_count = real_data_directory / "conformance/scoring", 0
    # Excluded: roots, which never count here; features, which EVALB does not strip; files that are not aligned.
    excluded_cases = ("13", "14", "18", "19", "24", "25", "30", "31", "32", "35", "large_2", "large_3")
    for case in sorted(file.parent for file in directory.glob("*/expected.json")):
        if case.name.startswith(excluded_cases):
            continue
        pairs = list(zip(read_trees(case / "gold.mrg"), read_trees(case / "test.mrg"), strict=False))
        for run in json.loads((case / "expected.json").read_text())["runs"].values():
            if run["tool"] != "evalb" or not run["prm"]:
                continue
            parameters = load_parameters(directory / run["prm"])
            for number, _, status, *expected in run["rows"]:
                # EVALB takes -A- and -B- for one label.
                if status == 0 and (case.name, number) != ("07_label_suffixes", 4):
                    counts, _ = count_sentence(*pairs[number - 1], parameters)
                    actual = [counts.matched, counts.gold, counts.test, counts.crossing, counts.words]
                    assert actual == expected[:5], (case.name, run["prm"], number)
                    compared_count += 1
    assert compared_count > 1000


@pytest.mark.parametrize("name", ["collins", "nk", "spmrl"])
def test_our_parameter_sets_equal_the_originals(real_data_directory, name):
    original = load_parameters(real_data_directory / f"conformance/scoring/{name}.prm")
    assert vars(original) | {"name": name} == vars(load_parameters(name))
