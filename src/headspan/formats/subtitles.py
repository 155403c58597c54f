"""SRT and WebVTT subtitles. Cues that continue one sentence are joined into one passage."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from headspan.errors import FileError
from headspan.formats.input_file import InputFile
from headspan.formats.passages import Passage
from headspan.text import TokenizerName

if TYPE_CHECKING:
    from webvtt import Caption

TIMED_COLUMNS = ("speaker", "start_time", "end_time")
"""The input columns of subtitles and transcripts."""

_MAX_PAUSE_MILLISECONDS = 3000  # inside a sentence
_TIMING_ARROW = "-->"
_TIMESTAMP = re.compile(r"\s*+\d++:\d\d?:\d\d?(?:[,.:]\d++)?")
_TIME_RANGE = re.compile(rf"{_TIMESTAMP.pattern}(?<=\d{{3}})\W*+{_TIMESTAMP.pattern}\s*+")
_SENTENCE_END = re.compile(r"""(?:(?<!\.)\.|[!?。！？♪\]])["'”’»)]*+$""")
_DIALOGUE_DASH = re.compile(r"^ ?(?:[-–—]|>>)(?![-\d]) ?", re.MULTILINE)
_BEFORE_VOICE = re.compile(r"(?=<v[ .])")
_WORD_TIMESTAMP = re.compile(r"<\d\d:\d\d")


class _Turn(NamedTuple):
    """What one speaker says in one cue. Times are in milliseconds."""

    line: int
    text: str
    speaker: str
    start_time: int
    end_time: int
    follows_dash: bool


def create_timed_columns(speaker: str, start_time: int | None, end_time: int | None) -> dict[str, str]:
    """Return the cells of `TIMED_COLUMNS`, with the times converted from milliseconds to seconds."""
    times = ("" if time is None else f"{time // 1000}.{time % 1000:03}" for time in (start_time, end_time))
    return dict(zip(TIMED_COLUMNS, (speaker, *times), strict=True))


def read_subtitles(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each run of cues up to the end of a sentence, a pause or a change of speaker."""
    import webvtt

    lines = file.read_all_lines()
    if not any(map(str.strip, lines)):
        return
    if file.input_format == "srt":
        lines = list(map(_mark_malformed_timing, lines, ["", *lines]))
    blank_count = next(index for index, line in enumerate(lines) if line.strip())
    try:
        subtitles = webvtt.from_buffer(lines[blank_count:], format=file.input_format)
    except (webvtt.WebVTTError, ValueError) as error:
        raise FileError(file.name, None, f"can't be read as {file.input_format.upper()}: {error}") from None
    passages, skipped_lines = [], set[int]()
    for issue in subtitles.parse_issues:
        skipped_lines.update(range(line := issue.line + blank_count, line + len(issue.lines)))
        passages.append(start.move_to(line, error=f"this is no valid cue: {issue.message}"))
    timing_lines = (
        number for number, line in enumerate(lines, 1) if _TIMING_ARROW in line and number not in skipped_lines
    )
    for turns in _group_turns(list(_split_turns(subtitles.captions, timing_lines))):
        columns = create_timed_columns(turns[0].speaker, turns[0].start_time, turns[-1].end_time)
        origin = start.origin._replace(line=turns[0].line, columns=columns)
        passages.append(start._replace(origin=origin, text="\n".join(turn.text for turn in turns)))
    yield from sorted(passages, key=lambda passage: passage.origin.line)


def _mark_malformed_timing(line: str, previous_line: str) -> str:
    """Append an arrow to a timing line that lacks one, so that `webvtt` reports it and doesn't read it as text."""
    is_timing = _TIME_RANGE.fullmatch(line) or (previous_line.strip().isdigit() and _TIMESTAMP.match(line))
    return f"{line.rstrip()} {_TIMING_ARROW}\n" if is_timing and _TIMING_ARROW not in line else line


def _split_turns(captions: list[Caption], timing_lines: Iterator[int]) -> Iterator[_Turn]:
    from webvtt import Caption

    # Automatic captions, which time each word, scroll: a cue repeats the last line of the cue before it.
    is_scrolling, last_text = any(_WORD_TIMESTAMP.search(caption.raw_text) for caption in captions), ""
    line, part = 0, Caption()
    for caption in captions:
        line = next(timing_lines, line)
        for part.raw_text in filter(None, _BEFORE_VOICE.split(caption.raw_text)):
            texts = [" ".join(text.split()) for text in part.text.split("\n") if text.strip()]
            if is_scrolling and texts:
                texts, last_text = texts[texts[0] == last_text :], texts[-1]
            times = caption.start_in_milliseconds, caption.end_in_milliseconds
            for index, text in enumerate(_DIALOGUE_DASH.split("\n".join(texts))):
                if text.strip():
                    yield _Turn(line, " ".join(text.split()), part.voice or "", *times, index > 0)


def _group_turns(turns: list[_Turn]) -> Iterable[list[_Turn]]:
    """In subtitles without any punctuation at the end of a sentence, each turn is its own group."""
    is_punctuated = any(mark in turn.text for turn in turns for mark in ".!?。")
    groups: list[list[_Turn]] = []
    for turn in turns:
        if (
            groups
            and is_punctuated
            and not turn.follows_dash
            and turn.speaker == (previous := groups[-1][-1]).speaker
            and turn.start_time - previous.end_time <= _MAX_PAUSE_MILLISECONDS
            and not _SENTENCE_END.search(previous.text[-10:])
        ):
            groups[-1].append(turn)
        else:
            groups.append([turn])
    return groups
