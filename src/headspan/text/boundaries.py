"""Sentence boundary detection. Rules over tokens decide the clear cases, and `sentencex` decides abbreviations."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, reduce
from itertools import pairwise
from operator import or_
from unicodedata import normalize

import numpy as np
import regex
import sentencex

from headspan.columns import BoolArray, Int32Array
from headspan.text.language import Language
from headspan.text.tokenizer import IndexArray, Tokens
from headspan.text.words import EMOTICON, MAX_TOKEN_LENGTH

_MAX_PARENTHETICAL_LENGTH = 40  # tokens; no boundary is placed inside a shorter parenthetical
_MAX_NOTE_LENGTH = 6  # tokens of a bracketed note that attaches to the previous sentence
_MAX_ABBREVIATION_LENGTH = 5  # letters
_MAX_SALUTATION_LENGTH = 3  # tokens before the comma
_MIN_CLAUSE_LENGTH = 3  # tokens
_MAX_SPEECH_VERB_DISTANCE = 3  # tokens from a quotation to a verb such as "said"
_PARAGRAPH_SEPARATOR = "\u2029"

_TERMINATOR = regex.compile(r"[.。]|\.?[!?！？]+")
_ELLIPSIS_OR_DASH = regex.compile(r"\.{2,}|…|-{2,}|—")
_CLOSING = regex.compile(r"""["'”’»)\]}*_」』）]+|\p{N}{1,3}""")  # a number in this position is a footnote marker
_OPENING = regex.compile(r"""["'“‘«(\[{*_`]+""")
_CONTINUING = regex.compile(rf"[,;:)\]]|{_TERMINATOR.pattern}")
_EMOTICON = regex.compile(rf"{EMOTICON} | (?! [©®™] ) \p{{Extended_Pictographic}} .*", regex.VERBOSE)
_INITIAL = regex.compile(r"(?:\p{Lu}\.-)?\p{Lu}\.")
_HORIZONTAL_RULE = regex.compile(r"[-=_*~]{16,}")
_ADDRESS = regex.compile(r"\w+://.+|www\..+|.+@.+")
_LIST_NUMBER = regex.compile(r"[*(]?(?:\d{1,2}(?:\.\d{1,2})*|\p{Ll}|[IVX]{2,4}|[ivx]{2,4})\)?")
_ENUMERATOR = r"\d{1,2}|[a-z]|[ivx]{2,4}"
_LIST_MARKER = regex.compile(rf"(?<!\S)\(?(?<count>{_ENUMERATOR})(?<mark>[.)])\s+(?<item>\S)")
_NEXT_ROMAN = dict(pairwise(["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"]))
_TIME_STAMP = regex.compile(r"(?<!\S)\d\d?/\d\d?/\d{2,4} \d\d?:\d\d(?::\d\d)?+(?: [AP]M)?+(?= [^\p{Ll}\s]|\s*$)")
# sentencex never splits inside quotes or brackets, so they are masked in its input.
_MASKED_CHARACTERS = regex.compile(r"""(?!\x20)[\p{Z}\p{Cc}\p{Cf}\p{Cs}"'“”‘’«»()\[\]{}]""")
_CONTEXT_LENGTH = 60  # characters passed to sentencex on each side of a full stop


# The bits of a word's flags. They select the few tokens at which the rules run, and spare the rules their patterns.
(
    _IS_TERMINATOR,
    _IS_ELLIPSIS_OR_DASH,
    _IS_ABBREVIATION,
    _IS_CLOSING,
    _IS_CLOSING_MARK,
    _IS_OPENING,
    _IS_CONTINUING,
    _IS_EMOTICON,
    _IS_HORIZONTAL_RULE,
    _IS_BRACKET,
    _IS_COMMA,
    _IS_STARTER,
    _IS_FAREWELL,
    _IS_ENUMERATOR,
    _IS_DATE,
    _IS_UNNORMALIZED,
    _MAY_END_SENTENCE,
    _MAY_START_SENTENCE,
) = (1 << bit for bit in range(18))
_IS_TERMINAL = _IS_TERMINATOR | _IS_ELLIPSIS_OR_DASH | _IS_ABBREVIATION
_IS_CLOSER = _IS_CLOSING | _IS_CLOSING_MARK
_FLAGS_BY_PATTERN = {
    _TERMINATOR: _IS_TERMINATOR,
    _ELLIPSIS_OR_DASH: _IS_ELLIPSIS_OR_DASH,
    _CLOSING: _IS_CLOSING,
    _OPENING: _IS_OPENING,
    _CONTINUING: _IS_CONTINUING,
    _EMOTICON: _IS_EMOTICON | _MAY_END_SENTENCE,
    _HORIZONTAL_RULE: _IS_HORIZONTAL_RULE | _MAY_END_SENTENCE | _MAY_START_SENTENCE,
    _ADDRESS: _MAY_END_SENTENCE,
    regex.compile(r".*\.", regex.DOTALL): _IS_ABBREVIATION,
    regex.compile(rf"(?:{_ENUMERATOR})\.?"): _IS_ENUMERATOR,
    regex.compile(r".*\d/\d.*"): _IS_DATE,
}
_MAX_SCANNED_TOKENS = 100
_MAX_CACHED_WORDS = 50_000
_MAX_CACHED_WORD_LENGTH = 60


def find_sentence_starts(tokens: Tokens, language: Language) -> IndexArray:
    """Find the sentences of tokenized paragraphs.

    Args:
        tokens: Their tokens. No sentence spans two of the texts.
        language: The word lists of their language.

    Returns:
        `[sentence_count + 1]`. The index of each sentence's first token, and then the number of tokens.
    """
    paragraph_offsets, vocabulary = tokens.starts.searchsorted(tokens.text_starts), tokens.words.vocabulary
    flags = np.fromiter(map(_get_word_flags(language).__getitem__, vocabulary), np.int32, len(vocabulary))
    flags = flags[tokens.words.codes]
    is_start = np.zeros(len(flags) + 1, bool)
    is_start[paragraph_offsets] = True
    if not (_may_have_boundary(flags) or _PARAGRAPH_SEPARATOR in tokens.text):
        return is_start.nonzero()[0]
    has_gap = np.zeros(len(flags), bool)
    np.less(tokens.ends[:-1], tokens.starts[1:], out=has_gap[1:])
    is_candidate = _find_candidates(flags, has_gap)
    layout_boundaries = _find_layout_boundaries(tokens, flags, language)
    is_candidate[layout_boundaries] = True
    if _PARAGRAPH_SEPARATOR in tokens.text:
        separators = [match.start() for match in regex.finditer(_PARAGRAPH_SEPARATOR, tokens.text)]
        after = tokens.ends.searchsorted(separators, "right")
        is_start[after[np.append(tokens.starts, len(tokens.text))[after] > separators]] = True
    if len(candidates := np.flatnonzero(is_candidate & ~is_start[:-1])):
        detector = _BoundaryDetector(tokens, flags, has_gap, paragraph_offsets, language)
        is_start[detector.select_boundaries(candidates, np.flatnonzero(is_start), set(layout_boundaries))] = True
    return np.flatnonzero(is_start)


class _WordFlags(dict[str, int]):
    """Memoizes the flags of each word in `language`. Threads may share it."""

    def __init__(self, language: Language) -> None:
        self._farewells, self._listed = language.farewells, dict[str, int]()
        for words, flag in (
            (language.closing_marks, _IS_CLOSING_MARK),
            (language.opening_marks, _IS_OPENING),
            (language.starters, _IS_STARTER),
            (language.openers, _MAY_START_SENTENCE),
            ([*language.stops, ">"], _MAY_END_SENTENCE),
            ("()[]", _IS_BRACKET),
            (",", _IS_COMMA),
        ):
            self._listed |= {word: self._listed.get(word, 0) | flag for word in words}

    def __missing__(self, token: str) -> int:
        word = _normalize_word(token)
        flags = self._listed.get(word, 0) | _IS_FAREWELL * (word.lower() in self._farewells)
        flags |= _IS_UNNORMALIZED * (word != token)
        if not (word.isascii() and word.isalpha() and len(word) > 1 and word.strip("ivx")):
            for pattern, flag in _FLAGS_BY_PATTERN.items():
                flags |= flag if pattern.fullmatch(word) else 0
        if len(self) >= _MAX_CACHED_WORDS:
            self.clear()
        if len(token) <= _MAX_CACHED_WORD_LENGTH:
            self[token] = flags
        return flags


_get_word_flags = cache(_WordFlags)


def _normalize_word(token: str) -> str:
    return normalize("NFC", token[:MAX_TOKEN_LENGTH])


def _may_have_boundary(flags: Int32Array) -> bool:
    """Rule out most inputs of one short sentence, for which the calls of NumPy below are the main cost."""
    if len(flags) > _MAX_SCANNED_TOKENS:
        return True
    values = flags.tolist()
    inner = reduce(or_, values[1:-1], 0)
    ending = reduce(or_, values[:1], inner)
    return bool(
        ending & (_IS_TERMINAL | _IS_BRACKET | _IS_DATE | _IS_FAREWELL | _MAY_END_SENTENCE)
        or reduce(or_, values[-1:], inner) & (_MAY_START_SENTENCE | (_IS_STARTER if ending & _IS_COMMA else 0))
    )


def _find_candidates(flags: Int32Array, has_gap: BoolArray) -> BoolArray:
    """Return `[token_count]`, a superset of the tokens that `_BoundaryDetector._is_boundary` accepts."""
    padded = np.concatenate([np.zeros(2, np.int32), flags])
    second_previous, previous = padded[:-2], padded[1:-1]
    is_candidate = (previous & (_IS_TERMINAL | _MAY_END_SENTENCE) | flags & _MAY_START_SENTENCE) > 0
    may_close = (second_previous & (_IS_TERMINAL | _IS_CLOSER) | previous & _IS_BRACKET) > 0
    is_candidate |= may_close & (previous & _IS_CLOSER > 0) & has_gap
    is_candidate |= (previous & _IS_COMMA > 0) & ((flags & _IS_STARTER | second_previous & _IS_FAREWELL) > 0)
    return np.asarray(is_candidate)


def _find_layout_boundaries(tokens: Tokens, flags: Int32Array, language: Language) -> list[int]:
    """Return the tokens that start an inline list item or a time stamp, or that follow a time stamp."""
    is_marker = (flags[:-1] & _IS_ENUMERATOR > 0) & ((flags[:-1] | flags[1:]) & (_IS_ABBREVIATION | _IS_BRACKET) > 0)
    offsets = list[int]()
    for find_offsets, mask, min_count in (_find_list_items, is_marker, 2), (_find_time_stamps, flags & _IS_DATE, 1):
        if np.count_nonzero(mask) < min_count:
            continue
        counts = np.bincount(tokens.text_starts.searchsorted(tokens.starts[np.flatnonzero(mask)], "right") - 1)
        for paragraph in np.flatnonzero(counts >= min_count).tolist():
            start, end = tokens.text_starts[paragraph : paragraph + 2].tolist()
            offsets += (start + offset for offset in find_offsets(tokens.text[start : end - 1], language))
    if not offsets:
        return []
    indices = np.minimum(tokens.starts.searchsorted(offsets), len(flags) - 1)
    boundaries: list[int] = indices[tokens.starts[indices] == offsets].tolist()
    return boundaries


def _get_word_before(text: str, offset: int) -> str:
    return "".join(text[max(offset - _CONTEXT_LENGTH, 0) : offset].split()[-1:]).lower()


def _find_list_items(text: str, language: Language) -> Iterator[int]:
    """Yield the character offsets of inline list items. A list starts a sentence, and its enumerators increase."""
    last, expected = 0, set[tuple[str, tuple[str, bool]]]()
    for marker in _LIST_MARKER.finditer(text):
        enumerator = marker["count"]
        before, style = _get_word_before(text, marker.start()), (marker["mark"], marker["item"].isupper())
        if (enumerator, style) in expected:
            if before in language.linking or before in language.numbered or before.endswith((",", ";")):
                continue
            yield from (last, marker.start())
        elif before and not (enumerator in ("1", "a", "i") and before[-1] in ":.!?" and style[1]):
            continue
        last, expected = marker.start(), {(following, style) for following in _get_next_enumerators(enumerator)}


def _find_time_stamps(text: str, language: Language) -> Iterator[int]:
    """Yield the character offsets that separate a quoted email's time stamp from its sender and its text."""
    for stamp in _TIME_STAMP.finditer(text):
        before = _get_word_before(text, stamp.start())
        if before not in language.linking and not before.endswith((":", ",")):
            yield stamp.start()
        yield stamp.end() + 1


def _get_next_enumerators(enumerator: str) -> set[str]:
    """Return the possible enumerators of the next list item: "j" and "ii" after "i"."""
    if enumerator.isdigit():
        return {str(int(enumerator) + 1)}
    return {_NEXT_ROMAN.get(enumerator, ""), chr(ord(enumerator) + 1) if len(enumerator) == 1 else ""}


class _BoundaryDetector:
    """Applies the rules at candidate boundaries in tokenized paragraphs.

    In its methods, `start` is the index of the current sentence's first token, and `boundary` is the index of a
    candidate first token of the next sentence. The current paragraph has the tokens from `first` up to `end`.
    """

    def __init__(
        self, tokens: Tokens, flags: Int32Array, has_gap: BoolArray, paragraph_offsets: IndexArray, language: Language
    ) -> None:
        self.tokens, self.language, self.paragraph_offsets = tokens, language, paragraph_offsets.tolist()
        has_gap[paragraph_offsets[paragraph_offsets < len(flags)]] = False
        self.flags, self.gaps = flags.data, has_gap.data  # whether whitespace precedes each token
        is_normalized = not (flags & _IS_UNNORMALIZED).any()
        words = tokens.words if is_normalized else tokens.words.map(_normalize_word)
        self.words: list[str] = np.array(words.vocabulary, object)[words.codes].tolist()
        self.paragraph = self.first = self.end = 0
        self.inside, self.notes, self._omits_spaces = set[int](), dict[int, int](), dict[int, bool]()
        for first, last in self._find_parentheticals(np.flatnonzero(flags & _IS_BRACKET).tolist()):
            self.inside.update(range(first + 1, last + 1))
            if self._is_note(first, last):
                self.notes[last] = first
                self.inside.add(first)

    def select_boundaries(self, candidates: IndexArray, known_starts: IndexArray, layout: set[int]) -> list[int]:
        """Return the `candidates` that start a sentence, as `known_starts` do. Those in `layout` need no rule."""
        boundaries, start, self.end = [], 0, 0
        previous_starts = known_starts[known_starts.searchsorted(candidates) - 1]
        for boundary, previous_start in zip(candidates.tolist(), previous_starts.tolist(), strict=True):
            if boundary >= self.end:
                self._enter_paragraph(boundary)
            if previous_start > start:
                start = previous_start
            if boundary not in self.inside and (boundary in layout or self._is_boundary(boundary, start)):
                boundaries.append(start := boundary)
        return boundaries

    def _enter_paragraph(self, token_index: int) -> None:
        self.paragraph = bisect_right(self.paragraph_offsets, token_index) - 1
        self.first, self.end = self.paragraph_offsets[self.paragraph : self.paragraph + 2]

    def _get_word(self, index: int) -> str:
        return self.words[index] if self.first <= index < self.end else ""

    def _can_start_sentence(self, word: str) -> bool:
        return word in self.language.starters or word in self.language.capitalized

    def _is_list_number(self, start: int, end: int) -> bool:
        return end - start <= _MIN_CLAUSE_LENGTH and _LIST_NUMBER.fullmatch("".join(self.words[start:end])) is not None

    def _find_parentheticals(self, brackets: list[int]) -> Iterator[tuple[int, int]]:
        """Yield the token indices of each pair of `brackets` that is too short to be split."""
        open_brackets: list[int] = []
        for index in brackets:
            if index >= self.end:
                self._enter_paragraph(index)
                open_brackets.clear()
            if self.words[index] in "([":
                open_brackets.append(index)
            elif open_brackets and index - (start := open_brackets.pop()) <= _MAX_PARENTHETICAL_LENGTH:
                yield start, index

    def _is_note(self, first: int, last: int) -> bool:
        """Detect a note, as in "It ended. [12]" or "It ended.[citation needed]" but not "[The mayor] left"."""
        if self.words[first] != "[" or not 0 < last - first - 1 <= _MAX_NOTE_LENGTH:
            return False
        return not self.gaps[first] or self.words[first + 1].isdigit() or not self._get_word(last + 1).islower()

    def _find_last_before_closers(self, boundary: int, start: int) -> int:
        """Return the index of the last token before `boundary`, skipping notes, closing quotes and brackets."""
        last = boundary - 1
        while self.notes.get(last, start) > start:
            last = self.notes[last] - 1
        while last > start and self._is_closer(last):
            last -= 1
        return last

    def _is_closer(self, index: int) -> bool:
        return bool(self.flags[index] & (_IS_CLOSING_MARK if self.gaps[index] else _IS_CLOSER))

    def _is_boundary(self, boundary: int, start: int) -> bool:
        previous, word, flags = self.words[boundary - 1], self.words[boundary], self.flags
        if previous.isalpha() and not word[0].isupper() and word[0].isalnum():
            return False
        if not self.gaps[boundary]:
            return self._is_boundary_without_space(boundary, start)
        if flags[boundary] & (_IS_EMOTICON | _IS_CONTINUING | _IS_CLOSING_MARK):
            return False
        if previous in self.language.stops:
            return True
        if (flags[boundary - 1] | flags[boundary]) & _IS_HORIZONTAL_RULE:
            return not word.islower()
        last = self._find_last_before_closers(boundary, start) if flags[boundary - 1] & _IS_CLOSER else boundary - 1
        if flags[last] & _IS_TERMINAL:
            return self._is_boundary_after_terminator(last, boundary, start)
        return self._is_boundary_without_terminator(boundary, start)

    def _is_boundary_after_terminator(self, last: int, boundary: int, start: int) -> bool:
        language, flags, ending, is_closed = self.language, self.flags, self.words[last], last < boundary - 1
        lookahead, index = self.words[boundary : min(boundary + _MAX_SPEECH_VERB_DISTANCE, self.end)], boundary
        if flags[boundary] & _IS_OPENING:
            indices = range(boundary, boundary + len(lookahead))
            index = next((index for index in indices if not flags[index] & _IS_OPENING), boundary)
        following, following_flags = self.words[index], flags[index]
        if "_" in following:
            following = following.strip("_") or "_"
            following_flags = _get_word_flags(language)[following]
        is_starter = following in language.starters
        if following_flags & _IS_CONTINUING or (len(lookahead) == 1 and following_flags & _IS_CLOSING):
            return False
        if flags[last] & _IS_ELLIPSIS_OR_DASH:
            return is_starter and (is_closed or ending[0] in ".…")
        if not flags[last] & _IS_TERMINATOR:  # an abbreviation, whose full stop may end the sentence too
            if ending[:-1] in language.titles or ending[:-1] in language.references:
                return False
            if _INITIAL.fullmatch(ending):
                return is_starter
            is_name = following.istitle() and not following.endswith(".") and not ending.endswith(".m.")
            return is_starter or (is_name and self._is_sentencex_boundary(last))
        before = self._get_word(last - 1)
        if ending == "." and self._is_list_number(start, last):
            return False
        if following.isalpha() and following.islower():
            is_quoted = is_closed or lookahead[0] in language.opening_marks
            return not is_quoted and self._is_lower_case_start(last, start)
        if ending != ".":
            return not (is_closed and not is_starter and not language.speech_verbs.isdisjoint(lookahead))
        may_be_abbreviation = before.istitle() or following[0].isdigit()
        return is_starter or not may_be_abbreviation or self._is_sentencex_boundary(last)

    def _is_lower_case_start(self, terminator_index: int, start: int) -> bool:
        """Return whether the lower-case word after the token at `terminator_index` starts a sentence."""
        language, first = self.language, self.words[start]
        before, ending, following = (
            self._get_word(terminator_index - 1),
            self.words[terminator_index],
            self.words[terminator_index + 1],
        )
        if following in language.subjects or first.islower():
            return True
        is_starter = following.title() in language.starters
        if ending == ".":
            is_word = len(before) > _MAX_ABBREVIATION_LENGTH or not before.isalpha()
            return is_word or (is_starter and len(before) > 1 and following not in language.linking)
        if following in language.speech_verbs or (
            before.istitle() and terminator_index - 1 > start
        ):  # as in a title or a name
            return False
        is_question = first.lower() in language.interrogatives or first.lower() in language.auxiliaries
        return is_question or (("!" in ending or is_starter) and following not in language.linking)

    def _is_boundary_without_space(self, boundary: int, start: int) -> bool:
        """Detect a boundary with no whitespace, as in "It rained.We left" but not "util.Map"."""
        ending, word = self.words[boundary - 1], self.words[boundary]
        if ending in ("。", "！", "？"):
            return not self.flags[boundary] & _IS_CLOSING
        if not word[0].isalpha() or boundary - start < 2:
            return False
        is_starter = self._can_start_sentence(word)
        if ending[0] in ".…" and self.flags[boundary - 1] & _IS_ELLIPSIS_OR_DASH:
            return is_starter
        if not self.flags[boundary - 1] & _IS_TERMINATOR or self._is_list_number(start, boundary - 1):
            return False
        if self._get_word(boundary + 1) in ("(", "=", ".", "/") and not self.gaps[boundary + 1] and not is_starter:
            return False
        if is_starter or word in self.language.run_on or ending != "." or self.gaps[boundary - 1]:
            return is_starter or len(self.words[boundary - 2]) > 1
        if not (word.istitle() and self.words[boundary - 2].isalnum() and self.gaps[boundary - 2]):
            return False
        after = self._get_word(boundary + 1)
        is_subject = after == "," or after in self.language.auxiliaries
        return boundary - start > _MIN_CLAUSE_LENGTH and (is_subject or self._has_omitted_spaces())

    def _has_omitted_spaces(self) -> bool:
        """Return whether the paragraph has a full stop that is directly followed by a typical sentence starter."""
        if self.paragraph not in self._omits_spaces:
            self._omits_spaces[self.paragraph] = any(
                self.words[index - 1] == "." and not self.gaps[index] and self.flags[index] & _IS_STARTER
                for index in range(self.first + 1, self.end)
            )
        return self._omits_spaces[self.paragraph]

    def _is_boundary_without_terminator(self, boundary: int, start: int) -> bool:
        """Detect a boundary after an emoticon, address or salutation, or before a capitalized sentence opener."""
        language, previous, word = self.language, self.words[boundary - 1], self.words[boundary]
        if self.flags[boundary - 1] & _IS_EMOTICON:
            indices = range(boundary - 1, start - 1, -1)
            last = next((index for index in indices if not self.flags[index] & _IS_EMOTICON), None)
            return last is not None and (self._can_start_sentence(word) or bool(self.flags[last] & _IS_TERMINATOR))
        if _ADDRESS.fullmatch(previous) or (previous == ">" and _ADDRESS.fullmatch(self._get_word(boundary - 2))):
            return (word.istitle() and word not in language.capitalized) or ("://" in word and "://" in previous)
        if previous == ",":
            if not word[0].isupper() or boundary - start > _MAX_SALUTATION_LENGTH + 1:
                return False
            is_greeting = self.words[start] in language.greetings and word in language.starters
            return is_greeting or (
                self._get_word(boundary - 2).lower() in language.farewells and word not in language.capitalized
            )
        is_incomplete = previous.lower() in language.linking or previous.isupper() or not previous[-1].isalnum()
        if is_incomplete or self._is_list_number(start, boundary):
            return False
        return word in language.openers and self._get_word(boundary + 1).islower() and boundary - start > 1

    def _is_sentencex_boundary(self, last: int) -> bool:
        """Return whether sentencex ends a sentence at the token with index `last`."""
        end, (text_start, next_start) = int(self.tokens.ends[last]), self.tokens.text_starts[self.paragraph :][:2]
        window_start = max(end - _CONTEXT_LENGTH, int(text_start))
        window = self.tokens.text[window_start : min(end + _CONTEXT_LENGTH, next_start - 1)]
        sentences = sentencex.get_sentence_boundaries(self.language.code, _MASKED_CHARACTERS.sub(" ", window))
        return any(
            window_start + sentence["start_index"] + len(sentence["text"].rstrip()) == end for sentence in sentences
        )
