import itertools
import json

import headspan
from headspan.training import Settings, train
from support import MINILM


def test_a_real_encoder_learns_a_real_treebank(real_data_directory, cli, tmp_path):
    directory = real_data_directory / "treebanks/en_wsj_sample"
    for split, count in (("train", 250), ("dev", 40)):
        short_trees = (tree for tree in headspan.read_trees(directory / f"{split}.mrg") if len(tree.leaves()) <= 15)
        headspan.write_trees(itertools.islice(short_trees, count), tmp_path / split)
    data = {"train": tmp_path / "train", "dev": tmp_path / "dev", "out": tmp_path / "model"}
    best = train(Settings(**data, encoder=MINILM, epochs=3, batch_size=150))
    assert best.f1 > 70
    assert json.loads(cli("evaluate", tmp_path / "dev", "--model", tmp_path / "model", "--json").out)["f1"] == best.f1

    words = ["Prices", "rose", "sharply", ","] * 150  # exceeds both the encoder's window and the exact chart
    sentence = headspan.load(tmp_path / "model").parse_tokens(words)
    assert sentence.tree.leaves() == words
    assert sentence.pruned
    assert {token.tag for token in sentence.tokens[3::4]} == {","}
