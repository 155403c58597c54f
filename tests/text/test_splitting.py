import io
import json
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headspan.text import (
    Tokenizer,
    list_tokenizer_names,
    select_tokenizer,
    split_paragraphs,
    split_sentences,
    split_texts,
)
from headspan.trees import normalize_form
from support import DATA

CASES = [json.loads(line) for line in (DATA / "splitting.jsonl").read_text("utf-8").splitlines()]


def split_text(text, name="english", max_words=1000):
    return list(split_sentences(io.StringIO(text, newline=""), Tokenizer(name), max_words))


def format_sentences(text, name="english"):
    return " | ".join(" ".join(segment.words) for segment in split_text(text, name))


def get_visible_characters(text):
    return [char for char in text if unicodedata.category(char) not in ("Zs", "Zl", "Zp", "Cc", "Cf")]


FRAGMENTS = [
    "The",
    "dog",
    "n't",
    "’s",
    "U.S.",
    "e.g.",
    "http://a.b/c_(d)",
    "a@b.org",
    "1.5",
    "👨‍👩‍👧",
    "桥",
    "\u0301",
    "cannot",
    "l’",
    "parce ",
    "que",
    "-t-il",
    "nya",
    " 000",
]
FRAGMENTS += [
    *" \n\r\t.!?\"'“”()-—…#*\u00ad\u200b\0",
    "\n\n",
    ". ",
    "\r\n",
    "1. ",
    "2. ",
    ":)",
    "[",
    "]",
    "_",
    "´",
    "km",
    "»",
    "¿",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=70).map("".join)


@settings(max_examples=400)
@given(TEXTS, st.sampled_from(list_tokenizer_names()), st.sampled_from([3, 1000]))
def test_no_visible_character_is_lost_or_moved(text, name, max_words):
    segments = split_text(text, name, max_words)
    offsets = [span for segment in segments for span in segment.offsets]
    words = [text[start:end] for start, end in offsets]
    assert get_visible_characters("".join(words)) == get_visible_characters(text)
    forms = [form for segment in segments for form in segment.words]
    assert forms == [" ".join(re.sub(r"-\r?\n[ \t]*", "", word).split()) for word in words]
    assert all(map(get_visible_characters, words))
    assert (flat := [offset for span in offsets for offset in span]) == sorted(flat)


CONTEXT_FRAGMENTS = ["etc.", "No.", "min.", "Bldg.", "J.", "its", "a", "-3", "4", "exam-", "won.the", "en", "We", ","]
CONTEXT_TEXTS = st.lists(
    st.tuples(st.sampled_from(FRAGMENTS + CONTEXT_FRAGMENTS * 4), st.sampled_from([" ", " ", "", "\n"])).map("".join)
).map("".join)


@settings(max_examples=300)
@given(CONTEXT_TEXTS, st.sampled_from(["english", "english-ptb", "dutch", "spanish", "indonesian"]))
def test_cached_chunks_have_the_tokens_of_the_whole_text(text, name):
    tokenizer = Tokenizer(name)
    assert list(tokenizer.find_spans(text)) == list(tokenizer.rules.find_spans(text))


@given(st.lists(CONTEXT_TEXTS, max_size=4), st.sampled_from(list_tokenizer_names()), st.booleans())
def test_texts_in_one_batch_are_independent(texts, name, split):
    def list_segments(batch):
        return list(split_texts(batch, Tokenizer(name), 5, split=split))

    assert list_segments(texts) == [segment for text in texts for segment in list_segments([text])]


def test_the_chunk_cache_is_bounded(monkeypatch):
    monkeypatch.setattr("headspan.text.tokenizer._MAX_CACHED_CHUNKS", 10)
    tokenizer, words = Tokenizer("english"), [f"word{number}" for number in range(50)]
    assert tokenizer.tokenize_texts([" ".join(words)]).words.to_list() == words
    assert len(tokenizer._cache) <= 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I cannot go, and she won't've.", "I can not go , and she wo n't 've ."),
        ("Dr. Lee met Mr. J. Smith in the U.S. on Jan. 5.", "Dr. Lee met Mr. J. Smith in the U.S. on Jan. 5 ."),
        ("An anti-mouse e-mail, well-known and/or not.", "An anti-mouse e-mail , well - known and / or not ."),
        ("It cost $1,200.50 (5%).", "It cost $ 1,200.50 ( 5 % ) ."),
        ("See www.example.org/a. Then stop.", "See www.example.org/a . | Then stop ."),
        ('"Stop!" she said. He did.', '" Stop ! " she said . | He did .'),
        ("# Results\nWe found two\nof them.", "# Results | We found two of them ."),
        ("Methods\nThe cells were grown in the dark.", "Methods | The cells were grown in the dark ."),
        ("Roe v. Wade had a plan b. It failed.", "Roe v. Wade had a plan b . | It failed ."),
        ("He said no. Smith saw me. Nobody spoke.", "He said no . | Smith saw me . | Nobody spoke ."),
        ("At 5 p.m. Tuesday the govt. said so.", "At 5 p.m. Tuesday the govt. said so ."),
        ("A non-U.S. firm left the U.S. It failed.", "A non-U.S. firm left the U.S. | It failed ."),
        ("Lee, R-Pa., left.", "Lee , R - Pa. , left ."),
        ('"Why?" She called him. "Why?" Ann asked.', '" Why ? " | She called him . | " Why ? " Ann asked .'),
        (
            "He left. (It rained. Hard.) We stayed… They ran.",
            "He left . | ( It rained . Hard . ) | We stayed … | They ran .",
        ),
        ('He is 6" tall. It is 3" wide.', 'He is 6 " tall . | It is 3 " wide .'),
        ("**Bold.** It was shown before.1 We agree.", "Bold . | It was shown before . 1 | We agree ."),
        ("ok then. see you", "ok then . | see you"),
        ("'Re-enter rock 'n' roll at 1.5e-3.'", "' Re-enter rock 'n' roll at 1.5e-3 . '"),
        ("See example.com/a?x=1 or 10.1000/a-b.", "See example.com/a?x=1 or 10.1000/a-b ."),
        ("The experi-\nment, pre-\nand post", "The experiment , pre - and post"),
        ("Chapter One\nIt was dark.\u2029one\u2029two", "Chapter One | It was dark . | one | two"),
        (
            "To: Bob\nSubject: Lunch\nHi Bob,\nThe room is free.",
            "To : Bob | Subject : Lunch | Hi Bob , | The room is free .",
        ),
        (
            "We left. They met\nJo at the station and went home.",
            "We left . | They met Jo at the station and went home .",
        ),
        ("It ended. [1][2] We left.", "It ended . [ 1 ] [ 2 ] | We left ."),
        ("Bring:\n- bread\n- milk", "Bring : | - bread | - milk"),
        ("One\n \t\r\nTwo", "One | Two"),
        ("Ask the\nMayor of the town about the road.", "Ask the Mayor of the town about the road ."),
    ],
)
def test_tokens_and_sentences(text, expected):
    assert format_sentences(text) == expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_informal_text_cases(case):
    segments = split_text(case["text"])
    if "expect_tokens" in case:
        assert [word for segment in segments for word in segment.words] == case["expect_tokens"]
    else:
        assert [segment.text for segment in segments] == case["expect_sentences"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I was very tired.Maria was not.", "I was very tired . | Maria was not ."),
        ("We swam in the lake.Fish swam too.It was fun.", "We swam in the lake . | Fish swam too . | It was fun ."),
        ("It was great!Come and see.", "It was great ! | Come and see ."),
        ("we won.the end", "we won . | the end"),
        ("Call java.util.List or Arrays.Sort(x) here.", "Call java.util . List or Arrays . Sort ( x ) here ."),
        ("Open My-Notes.PDF now.", "Open My-Notes.PDF now ."),
        ("Nice place. would come again.", "Nice place . | would come again ."),
        ("Bake it 10 min. in the oven.", "Bake it 10 min. in the oven ."),
        ("A word like Huh? is universal.", "A word like Huh ? is universal ."),
        ("Go to Bldg. 4 and read Matt. 5:3 there.", "Go to Bldg. 4 and read Matt. 5:3 there ."),
        ("I met John. 12 people came.", "I met John . | 12 people came ."),
        ("It fell.[a][12] [The mayor] left.", "It fell . [ a ] [ 12 ] | [ The mayor ] left ."),
        ("Do this: 1. Wash it 2. Dry it", "Do this : | 1 . Wash it | 2 . Dry it"),
        ("i) Wash it ii) Dry it iii) Fold it", "i ) Wash it | ii ) Dry it | iii ) Fold it"),
        ("1) Wash it 2) Dry it", "1 ) Wash it | 2 ) Dry it"),
        ("See Figure 1. It is like Figure 2. We agree.", "See Figure 1 . | It is like Figure 2 . | We agree ."),
        ("It has: (a) Rice, (b) Tea.", "It has : ( a ) Rice , ( b ) Tea ."),
        ("We won! 🎉 ^_^ Ann cried.", "We won ! 🎉 ^_^ | Ann cried ."),
        ("It`s 5pm, -3 °C, and I cant go.", "It `s 5 pm , -3 °C , and I ca nt go ."),
        ("Its a dog that wags its tail.", "It s a dog that wags its tail ."),
        ("The 1990s had 3D and a 2nd B12.", "The 1990s had 3D and a 2nd B12 ."),
        ("I _don't_ like _this one_.", "I _do n't_ like _this one_ ."),
        ("Bring pens, etc. We start soon.", "Bring pens , etc . | We start soon ."),
        ("Ann Lee 03/27/2001 09:11 AM See below.", "Ann Lee | 03/27/2001 09:11 AM | See below ."),
        ("Lovely place We will be back.", "Lovely place | We will be back ."),
    ],
)
def test_rules_generalize_to_other_words(text, expected):
    assert format_sentences(text) == expected


def test_wide_wrapped_text_is_not_split_at_line_breaks():
    line = "rain fell on hills and fields all day long " * 4 + "\n"
    assert len(split_text(line * 3 + "until night.")) == 1


def test_colour_codes_are_not_tokens():
    text = "The \x1b[32m@build\x1b[0m \x1b[01;31m\x1b[Kfailed.\x1b[m\x1b[K \x1b[1mWe ran [10m] more.\x1b[0m"
    assert format_sentences(text) == "The @build failed . | We ran [ 10 m ] more ."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no stop here\n\x1b[0m\nnor here", "no stop here | nor here"),
        ("\x1b[1mOpening hours\x1b[0m\nThe shop is shut.", "Opening hours | The shop is shut ."),
        ("\x1b[32m- \x1b[0mone item\n\x1b[32m- \x1b[0manother", "- one item | - another"),
        ("She was un\x1b[01;31m\x1b[Khapp\x1b[m\x1b[Ky.", "She was unhappy ."),
    ],
)
def test_colour_codes_do_not_affect_layout_or_split_words(text, expected):
    assert format_sentences(text) == expected


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from(["", "\x1b[0m", "\x1b[1;31m\x1b[K"]))))
def test_coloured_text_has_the_sentences_of_plain_text(parts):
    parts = [("\n" if "\r" in fragment else fragment, code) for fragment, code in parts]  # no code cuts a "\r\n"
    plain, coloured = "".join(fragment for fragment, _ in parts), "".join(map("".join, parts))
    assert format_sentences(coloured) == format_sentences(plain)


def test_vocabulary_distinguishes_compounds_from_hyphenation():
    text = "A well-\nknown exam-\r\n  ple of photosyn-\nthesis's use"
    vocabulary = {"well", "known", "exam", "ple", "example", "thesis"}
    (segment,) = split_sentences([text], Tokenizer("english", vocabulary.__contains__), 1000)
    assert segment.words == ("A", "well", "-", "known", "example", "of", "photosynthesis", "'s", "use")
    assert get_visible_characters("".join(text[start:end] for start, end in segment.offsets)) == get_visible_characters(
        text
    )


@pytest.mark.parametrize(
    ("word", "expected"), [("_very_", "very"), ("n´t", "n't"), ("ʼs", "'s"), ("a_b", "a_b"), ("__", "__")]
)
def test_plain_form_normalizes_typography(word, expected):
    assert normalize_form(word) == expected


def test_overlong_paragraph_is_split_at_sentence_boundaries():
    sentence = "We asked for Prof. Smith (he was out. So it goes) that day. "
    chunks = [chunk.text for chunk in split_paragraphs([sentence * 5000], Tokenizer("english"))]
    assert "".join(chunks) == sentence * 5000
    assert len(chunks) == 5
    assert {len(chunk) % len(sentence) for chunk in chunks} == {0}


def test_the_original_style_keeps_hyphens_and_slashes():
    assert format_sentences("A well-known and/or odd one.", "english-ptb") == "A well-known and/or odd one ."


def test_a_long_quotation_is_split_too():
    sentences = split_text('"' + " ".join(["The rain fell on the hills all day."] * 8) + '"')
    assert [len(sentence.words) for sentence in sentences] == [10, *[9] * 6, 10]


def test_overlong_sentence_is_split_at_line_breaks():
    segments = split_text("Fine.\n\nred green\nblue black\npink", max_words=4)
    assert [(segment.text, segment.line, segment.resplit) for segment in segments] == [
        ("Fine.", 1, False),
        ("red green", 3, True),
        ("blue black", 4, True),
        ("pink", 5, True),
    ]


def test_unterminated_paragraph_is_streamed():
    lines = iter(["The rain fell on the hills all day and all night.\n"] * 20_000)
    assert len(next(split_sentences(lines, Tokenizer("english"), 1000)).words) == 12
    assert len(list(lines)) > 10_000


@pytest.mark.parametrize(
    ("words", "name"),
    [("the well - known e-mail", "english"), ("the well-known dog", "english-ptb"), ("le chien", None)],
)
def test_tokenizer_selection_matches_the_treebank(words, name):
    assert select_tokenizer(words.split()) == name
