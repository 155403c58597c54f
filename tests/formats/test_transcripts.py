"""Subtitles and CHAT transcripts."""

import pytest

from headspan.errors import FileError
from support import DATA


@pytest.fixture
def read_turns(read_passages, save_file):
    def read(name, content):
        passages = read_passages(save_file(name, content))
        return [(passage.error or passage.text, *passage.origin.columns.values()) for passage in passages]

    return read


def test_a_sentence_continues_over_its_cues(parse_to_records):
    records = parse_to_records(DATA / "faults/film.srt")
    assert [(" ".join(record["text"].split()), record["start_time"], record["end_time"]) for record in records] == [
        ("The boat was taken by the thief.", "1.000", "3.000"),
        ("We must go after him before it gets dark.", "4.000", "9.000"),
    ]


@pytest.mark.usefixtures("scripted_default_model")
def test_a_transcript_has_a_sentence_for_each_utterance(cli, parse_to_records):
    records = parse_to_records(file := DATA / "faults/talk.cha")
    assert [(record["speaker"], record["text"]) for record in records] == [
        ("CHI", "want the red cup ."),
        ("MOT", "it is on the shelf ."),
    ]
    rows = cli("search", "PP", file, "--by", "speaker", "--format", "csv").out.splitlines()
    assert [row.split(",")[:2] for row in rows if "MOT" in row] == [["MOT", "1"]]


@pytest.mark.parametrize("name", ["film.srt", "talk.cha", "answer.md"])
def test_a_file_gives_the_same_however_it_is_saved(read_turns, name):
    text = (DATA / "faults" / name).read_text()
    variants = [f"\ufeff{text}", text.replace("\n", "\r\n"), text.encode("utf-16"), f"\n{text}\n\n", text.rstrip()]
    assert [read_turns(name, variant) for variant in variants] == [read_turns(name, text)] * 5


def test_webvtt_has_speakers_and_no_markup(read_turns):
    text = """WEBVTT - a title

NOTE not spoken

intro
00:01.000 --> 00:02.000 align:start
<v Ann>Fish &amp; <c.loud>chips</c></v>
<v Bo>We would

00:02.000 --> 00:03.500
<v Bo>like that.

00:04.000 --> 00:05.000
- Who is it
- Me

01:00.000 --> 01:01.000
Later.
"""
    assert read_turns("a.vtt", text) == [
        ("Fish & chips", "Ann", "1.000", "2.000"),
        ("We would\nlike that.", "Bo", "1.000", "3.500"),
        ("Who is it", "", "4.000", "5.000"),
        ("Me", "", "4.000", "5.000"),
        ("Later.", "", "60.000", "61.000"),
    ]


def test_scrolling_captions_give_each_line_once(read_turns):
    cues = ["we<00:00:01.500><c> go</c>", "we go", "we go\nthey<00:00:03.500><c> stay</c>"]
    text = "WEBVTT\n" + "".join(f"\n00:0{n}.000 --> 00:0{n + 1}.000\n{cue}\n" for n, cue in enumerate(cues, 1))
    assert [text for text, *_ in read_turns("a.vtt", text)] == ["we go", "they stay"]


def test_a_malformed_cue_fails_alone(read_passages, save_file):
    text = (
        "1\n00:00:01,000 --> 00:00:02,000\nWe go.\n\n2\n00:00:xx --> 3\nLost.\n\n3\n00:00:05,000 --> 00:00:06,000\nHi."
    )
    passages = read_passages(save_file("a.srt", text))
    assert [(passage.origin.line, passage.text, bool(passage.error)) for passage in passages] == [
        (2, "We go.", False),
        (5, "", True),
        (10, "Hi.", False),
    ]


def test_plain_text_is_no_subtitle_file(read_turns):
    with pytest.raises(FileError, match="can't be read as VTT"):
        read_turns("a.vtt", "We go.")


@pytest.mark.parametrize(
    ("tier", "expected"),
    [
        ("<I want> [/] I want &-uh (.) the [//] a cookie [* p] . [+ imit]", "I want a cookie ."),
        ("he goed [: went] home (be)cause &=laughs xxx it 0is late +...", "he went home because it late ."),
        ("+< Mommy ‡ ice+cream is goo:d@c\n\tin New_York +/?", "Mommy , ice-cream is good in New York ?"),
        ("0 [=! cries] .", ""),
    ],
)
def test_the_codes_of_chat_are_no_words(read_turns, tier, expected):
    assert read_turns("a.cha", f"*CHI:\t{tier} \x15100_2500\x15\n%com:\tno\n\tmore\n") == [
        (expected, "CHI", "0.100", "2.500")
    ]


def test_a_stray_line_of_a_transcript_is_reported(read_turns):
    assert "a line of CHAT must start with" in read_turns("a.cha", "*CHI:\thi .\nmore words\n")[1][0]


@pytest.mark.parametrize("timing", ["2\n00:00:05,000 -> 00:00:06,000", "2\n00:00:05,000", "00:00:05,000 00:00:06,000"])
def test_a_timing_line_without_an_arrow_fails_its_cue(read_turns, timing):
    text = f"1\n00:00:01,000 --> 00:00:02,000\nWe go.\n\n{timing}\nLost.\n\n3\n00:00:07,000 --> 00:00:08,000\nHi."
    first, error, last = (text for text, *_ in read_turns("a.srt", text))
    assert (first, last) == ("We go.", "Hi.")
    assert "this is no valid cue" in error
