from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import ByteLevel

from headspan.columns import to_offsets
from headspan.models import read_config
from headspan.models.encoders import load_pretrained
from headspan.models.subwords import PieceColumns, Subwords, group_by_size

FAMILIES = ["bert", "roberta", "xlm-roberta", "modernbert"]


@pytest.fixture(scope="module", params=FAMILIES)
def subwords(request, encoder):
    return load_pretrained(str(encoder(request.param)), dropout=0).subwords


SplitWord = namedtuple("SplitWord", "ids shapes")


def split_words(subwords, words):
    pieces = subwords.split_sentences([words])
    starts = np.flatnonzero(pieces.shapes % 2)[1:]
    ids, shapes = (
        [tuple(part.tolist()) for part in np.split(column, starts)] for column in (pieces.ids, pieces.shapes)
    )
    return list(map(SplitWord, ids, shapes))


def to_piece_columns(sentences):
    """Convert the piece ids of each word of each sentence."""
    rows = [(piece, 2 if rank else 1) for words in sentences for word in words for rank, piece in enumerate(word)]
    return PieceColumns(to_offsets([sum(map(len, words)) for words in sentences]), *np.array(rows, np.int32).T.copy())


def test_a_known_word_is_one_piece_as_it_is_in_running_text(subwords):
    pieces = split_words(subwords, ["The", "loudly", "night"])[1:]
    assert [len(word.ids) for word in pieces] == [1, 1]
    assert len({*(word.ids for word in pieces), (subwords.config.unknown,)}) == 3


def test_control_tokens_in_text_are_ordinary_words(subwords):
    config = subwords.config
    pieces = split_words(subwords, ["[SEP]", "</s>", "<s>", "[CLS]", "<pad>", "a[PAD]"])
    assert {config.start, config.end, config.padding}.isdisjoint(piece for word in pieces for piece in word.ids)


def test_every_word_has_between_one_and_max_word_pieces(subwords):
    invisible, long = split_words(subwords, ["\u200b", "xq" * 40])
    assert invisible.ids
    assert len(long.ids) == subwords.config.max_word_pieces


def test_treebank_escapes_are_unescaped(subwords):
    assert split_words(subwords, ["-LRB-", "``", "”", "1\\/2"]) == split_words(subwords, ["(", '"', '"', "1/2"])


def test_case_shows_in_a_words_shape(subwords):
    assert len({word.shapes[0] for word in split_words(subwords, ["dog", "Dog", "DOG", "dOg", "42"])}) == 5


@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=70), min_size=1, max_size=3))
def test_positions_map_each_word_to_its_pieces_across_windows(subwords, sizes):
    config, ids = subwords.config, iter(range(10, 10_000))
    sentences = [[[next(ids) for _ in range(size)] for size in sentence] for sentence in sizes]
    batch = subwords.collate_batch(to_piece_columns(sentences))
    actual = [part.tolist() for part in np.split(batch.ids.ravel()[batch.positions], batch.offsets[1:-1])]
    expected = [[[config.start], *words, [config.end], *[[]] * (batch.slots - len(words) - 2)] for words in sentences]
    assert actual == [slot for sentence in expected for slot in sentence]
    assert batch.ids.shape[1] <= config.window
    assert np.array_equal(batch.mask, batch.ids != config.padding)


def test_a_piece_is_read_where_it_has_context_on_both_sides(subwords):
    batch = subwords.collate_batch(to_piece_columns([[[9]] * 300]))
    columns = batch.positions[50:-50] % subwords.config.window
    assert min(columns.min(), subwords.config.window - columns.max()) >= (subwords.config.window - 2) // 4


def test_the_batch_size_limit_includes_padding():
    assert group_by_size([3, 3, 3, 3, 5, 40], range(6), 12) == [[0, 1, 2, 3], [4], [5]]


@pytest.mark.parametrize(("unspaced", "first"), [(True, "go"), (False, "Ġgo")])
def test_byte_level_pieces_start_a_sentence_as_configured(subwords, unspaced, first):
    vocabulary = {"?": 0, "go": 1, "Ġgo": 2}
    tokenizer = Tokenizer(WordLevel(vocabulary, "?"))
    tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False)
    byte_level = Subwords(tokenizer.to_str(), subwords.config.model_copy(update={"unspaced_first_word": unspaced}))
    assert [word.ids for word in split_words(byte_level, ["go", "go"])] == [(vocabulary[first],), (vocabulary["Ġgo"],)]


def test_a_new_model_starts_a_sentence_with_no_space(get_trained_model):
    assert read_config(get_trained_model()).subwords.unspaced_first_word
