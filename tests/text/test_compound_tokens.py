from itertools import pairwise

import numpy as np
import pytest

from headspan.columns import Strings, to_offsets
from headspan.text import Tokenizer
from headspan.text.compound_tokens import split_compound_tokens


def format_parts(*sentences, name="english", max_words=100):
    """Return the tokens of `sentences`, with `|` between the parts of each."""
    words = [word for sentence in sentences for word in sentence.split()]
    offsets = to_offsets([len(sentence.split()) for sentence in sentences])
    parts = split_compound_tokens(
        Strings.from_strings(words), offsets, np.flatnonzero(np.diff(offsets)), Tokenizer(name), max_words
    )
    if parts is None:
        return " ".join(words)
    return " ".join("|".join(parts.forms[start:end].to_list()) for start, end in pairwise(parts.offsets))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("english", "The mill owner did|n't know what he|'d bring|."),
        ("english", "We did|n’t go ."),
        ("english", "“|No|,|” said Mr. Lee|, a well|-|known man"),
        ("english", "I met John|."),
        ("english", "Well , see No. 5 in the U.S. edition|."),
        ("english", "See -LRB- 1\\/2 -RRB- here|!"),
        ("english-ptb", "A well-known dog|."),
        ("french", "Il part parce qu'|il pleut|."),
        ("spanish", "¿|Quién es|?"),
    ],
)
def test_untokenized_sentences_are_split(name, expected):
    assert format_parts(expected.replace("|", ""), name=name) == expected


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("english", "The well-known and\\/or Boston , Mass. , firm did n't go ."),
        ("english", "`` Yahoo! and AT&T -LRB- 1,000.5 -RRB- ca n't , '' O'Brien said ."),
        ("english", "Step 1) is at 5pm , and I cannot go !"),
        ("english", "Pens , paper etc."),
        ("english", "Made in the U.S."),
        ("french", "Il part sans_qu' on le sache aujourd'hui ."),
        ("dutch", "Zo'n auto's rijden ."),
    ],
)
def test_treebank_tokens_stay_whole(name, sentence):
    assert format_parts(sentence, name=name) == sentence


def test_each_sentence_is_judged_alone():
    assert format_parts("A well-known dog .", "", "A well-known cat.") == "A well-known dog . A well|-|known cat|."


def test_a_sentence_is_not_split_beyond_max_words():
    assert format_parts("We didn't go.", "Go.", max_words=4) == "We didn't go. Go|."
