"""Markdown emphasis in plain text."""

import random

import pytest

from headspan.text.markup import strip_markup

TEXT = 'The client retries failed requests, but it doesn\'t cache results. Note: she said "go home" (twice).'


@pytest.mark.parametrize("marker", ["*", "**", "***"])
def test_emphasis_does_not_change_a_tree(english_parser, marker):
    rng, chunks = random.Random(1), TEXT.split()
    expected = [sentence.tree for sentence in english_parser.parse(TEXT)]
    for _ in range(10):
        start, end = sorted(rng.sample(range(len(chunks) + 1), 2))
        text = " ".join([*chunks[:start], marker + " ".join(chunks[start:end]) + marker, *chunks[end:]])
        sentences = english_parser.parse(text)
        assert [sentence.tree for sentence in sentences] == expected, text
        assert all(text[token.start_char : token.end_char] == token.text for item in sentences for token in item.tokens)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("***Both** of* them, **Ann**'s (*too*).", "Both of them, Ann's (too)."),
        ("* **Run\nit:** now", "* Run\nit: now"),
        ("\x1b[1m**Bold**\x1b[0m", "Bold"),
    ],
)
def test_paired_asterisks_are_removed(text, expected):
    assert strip_markup(text) == expected


@pytest.mark.parametrize("text", ["2*3*4", "a * b * c", "*He go. *She go.", "f*** it, s**t", "*.txt or a.*", "* * *"])
def test_other_asterisks_are_text(text):
    assert strip_markup(text) == text


def test_conllu_has_no_space_where_only_emphasis_was(cli):
    assert (
        "# text = We like Ann's town.\n"
        in cli("parse", "--text", "We like **Ann**'s *town*.", "--format", "conllu").out
    )
