"""No dev sentence reaches training."""

import pytest

from headspan import HeadspanError
from headspan.training.dataset import Dataset
from support import FEW_DEPENDENCIES, FEW_TREES, build_conllu, build_ud_conllu

TREES = FEW_TREES.splitlines(keepends=True)


@pytest.fixture
def read_dataset(tiny_settings, tmp_path):
    """A function that writes each text to a file that is named after its setting, and reads them as a dataset."""

    def write_and_read(texts, **settings):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        files = {name: tmp_path / name for name in texts}
        return Dataset.read(tiny_settings(tmp_path / "out", **{"keep_dev_overlap": False, **files, **settings}))

    return write_and_read


def list_first_words(dataset):
    return [example.words[0] for example in dataset.examples]


def test_dev_sentences_are_left_out_of_every_source_and_counted(read_dataset, layered_model):
    texts = {
        "train": FEW_TREES * 2,
        "dev": TREES[0],
        "deps": build_ud_conllu(),
        "dev_deps": build_ud_conllu(FEW_DEPENDENCIES[1:2]),
    }
    texts["text"] = "The old dog barks loudly at night.\nPears grow. She tried to mend the net.\n"
    dataset = read_dataset(texts, teacher=layered_model)
    assert list_first_words(dataset) == [*["Apples", ",", "Hello"] * 2, "Apples", "Pears"]
    assert dict(dataset.notes)["Dev sentences"] == "left out of training: 4 in --train, 2 in --deps, 2 in --text"


def test_a_dev_sentence_is_recognized_in_another_spelling_and_tokenization(read_dataset):
    texts = {"train": FEW_TREES, "dev": "(S (P du) (C parce_que) (X -LRB-))\n"}
    texts["deps"] = build_conllu("2=du de/0 le/1 parce/1 que/1 (/1")
    assert len(read_dataset(texts | {"deps": texts["deps"] + build_conllu("de/0")}).examples) == len(TREES) + 1


@pytest.mark.parametrize("seed", range(3))
def test_equal_sentences_fall_on_one_side_of_the_holdout(read_dataset, seed):
    dataset = read_dataset({"train": FEW_TREES * 12}, dev=[], seed=seed)
    [held_out] = dataset.dev
    assert len(dataset.examples) == 4 * 12
    assert held_out.words[0] not in list_first_words(dataset)


def test_the_overlap_is_kept_on_request(read_dataset):
    dataset = read_dataset({"train": FEW_TREES, "dev": TREES[0]}, keep_dev_overlap=True)
    assert len(dataset.examples) == len(TREES)


def test_training_on_the_dev_file_alone_is_refused(read_dataset):
    with pytest.raises(HeadspanError, match="all 5 training trees repeat a dev sentence"):
        read_dataset({"train": FEW_TREES, "dev": FEW_TREES})
