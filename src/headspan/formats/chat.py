"""CHAT transcripts (MacWhinney 2000), as CHILDES and TalkBank distribute them."""

import re
from collections.abc import Iterable, Iterator

from headspan.files import OverlongLine
from headspan.formats.input_file import InputFile
from headspan.formats.passages import Passage
from headspan.formats.subtitles import create_timed_columns
from headspan.text import TokenizerName

_MAIN_TIER = re.compile(r"\*([^\s:]++):")
_TIME_BULLET = re.compile(r"\x15[^\x15]*?(\d{1,12})_(\d{1,12})\x15")
# A code in square brackets, a terminator or linker, the bracket of a scope, or a word.
_ITEM = re.compile(r"\[[^\[\]]*+\]|(?<!\S)\+[^\s\[]++|[<>]|[^\s<>\[\]]++")
_RETRACING_CODES = frozenset(["[/]", "[//]", "[///]", "[/-]", "[/?]", "[e]"])
# Fillers, fragments and events, omitted words, unintelligible speech, and pauses.
_NON_WORD = re.compile(r"&.*|0(?:[^\W\d].*|\*.*)?|(?:xxx|yyy|www)(?:@.*)?|\([\d:.]*+\)")
# A suffix for a special form, a repeated segment, the parentheses of a shortening, lengthening and prosody.
_WORD_MARKS = re.compile(r"[@$](?<=..)[\w:$*+&]++|↫[^↫]*+↫|:(?!\d)|[()^ˈˌ↑↓↗↘→⇗⇘≈≋∙∆∇°▁▔☺♋⁇∬∮§⌈⌉⌊⌋‹›≠⁎◉]")
_SEPARATORS = str.maketrans({"‡": ",", "„": ",", "_": " ", "+": "-"})


def read_chat(file: InputFile, start: Passage, _: TokenizerName | None) -> Iterator[Passage]:
    """Yield a passage for each utterance. Headers and dependent tiers, such as `%mor`, are skipped."""
    for number, tier in _join_tiers(file.read_lines()):
        if isinstance(tier, OverlongLine):
            yield start.move_to(number, error=tier.error_message)
        elif match := _MAIN_TIER.match(tier):
            times = [int(time) for bullet in _TIME_BULLET.findall(tier) for time in bullet]
            columns = create_timed_columns(match[1], min(times, default=None), max(times, default=None))
            text = _clean_utterance(" ".join(tier[match.end() :].split("\x15")[::2]))
            yield start._replace(origin=start.origin._replace(line=number, columns=columns), text=text)
        elif not tier.startswith(("@", "%")):
            yield start.move_to(number, error="a line of CHAT must start with *SPEAKER:, %, @ or a tab")


def _join_tiers(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each tier, with its indented continuation lines, and the number of its first line."""
    first_line, tier_lines = 0, list[str]()
    for number, line in enumerate(lines, 1):
        if tier_lines and line.startswith(("\t", " ")) and not isinstance(tier_lines[0], OverlongLine):
            tier_lines.append(line)
        elif line.strip():
            if tier_lines:
                yield first_line, " ".join(tier_lines) if len(tier_lines) > 1 else tier_lines[0]
            first_line, tier_lines = number, [line]
    if tier_lines:
        yield first_line, " ".join(tier_lines) if len(tier_lines) > 1 else tier_lines[0]


def _clean_utterance(utterance: str) -> str:
    """Return the words that `%mor` would analyse: without retracings, fillers and codes, and with replacements."""
    words, open_scopes, scope_start = list[str](), list[int](), 0
    for item in _ITEM.findall(utterance):
        if item == "<":
            open_scopes.append(len(words))
        elif item == ">":
            scope_start = open_scopes.pop() if open_scopes else len(words)
        elif item in _RETRACING_CODES:
            del words[scope_start:]
        elif item.startswith("[: "):
            words[scope_start:] = map(_clean_word, item[3:-1].split())
        elif not item.startswith("["):
            scope_start = len(words)
            words.append(_clean_word(item))
    text = " ".join(filter(None, words))
    return text if text.strip(" .?!,") else ""


def _clean_word(word: str) -> str:
    if word.startswith("+"):  # a terminator such as +... or +/?, or a linker
        return word[-1] if word[-1] in ".?!" else ""
    return "" if _NON_WORD.fullmatch(word) else _WORD_MARKS.sub("", word).translate(_SEPARATORS)
