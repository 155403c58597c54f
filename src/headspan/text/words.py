"""The rules of tokenization, in the convention of a language's treebank. Every visible character is in one token."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import regex

from headspan.text.language import Language, load_bundled_languages, load_language
from headspan.text.markup import strip_markup
from headspan.trees import Span

TokenizerName = str
"""A language's name, or `english-ptb`.

`english` is the revised style of OntoNotes and MASC, which splits at hyphens and slashes. The original does not.
"""

MAX_TOKEN_LENGTH = 10_000
"""The maximum length of a token in characters. A sentence with a longer token is rejected."""

EMOTICON = r"(?: >? [:;=] ['’]? -? (?: \)+ | \(+ | [DPpO] | / (?! \S ) ) | <3 | \^ _* \^ | -_+- )"

_APOSTROPHES = "'’´ʼ`‘′"
_GAP = r"\p{Z}\p{Cc}\p{Cf}"
_LETTER = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}]]"
_URL_END = rf"""(?: [.,;:!?'’]*+ (?: [^{_GAP}<>"“”()\[\]—.,;:!?'’]++ | \( [\w%.,-]*+ \) ) )++ """

# For linear time, a rule that can fail must either have bounded lookahead or start only after a space.
_ADDRESS = rf"""
      (?: [A-Za-z] [A-Za-z\d+]{{1,15}} :// | (?i: www\. | mailto: (?= \w ) ) | 10 \. \d{{4,9}} / ) {_URL_END}
    | (?<! \S ) (?: [a-z\d-]{{1,63}}+ \. ){{1,3}} \L<domains> / {_URL_END}
    | (?<! [\w.+-] ) \w [\w.+-]{{0,63}}+ @ \w [\w-]*+ (?: \. [\w-]++ )*+
    | (?<! [\w.-] ) (?: \w [\w.\#~-]{{0,80}}? )? \. (?i: \L<extensions> ) (?! \w | \.\w )
    | (?<! \w ) [@\#] \p{{L}} \w*+
"""
_SPACED_THOUSANDS = r"(?<! [\w.,] ) \d{1,3} (?: [\x20\xa0\u2009\u202f] \d{3} ){1,4} (?: , \d++ )? (?! \w )"
_NUMBER = r"""
      (?<! \w ) (?: (?: 1- )? \d{3} [-/] (?: \d{3} - )? | \d{5} - ) \d{4} (?! \w )
    | (?: \d{4} - \d\d - \d\d | \d\d? - (?: \d\d? | \p{L}{3} ) - (?: \d\d ){1,2} ) (?! \w | -\d )
    | (?<! [\w.] ) \. \d++
    | (?<! [^\s(\[=] | \d\s ) [-−+] \.? \d++ (?: [.,] \d++ )*+ (?: \L<endings> | (?= \L<units>? (?! \w ) ) )
    | \d{1,12}+ (?: [.,:] \d{1,12}+ ){0,4}+ (?= \L<units> (?! \w ) )
    | (?<! \w ) (?: \d\d )? \d0 ['’] s (?! \w )
"""
_WITH_SYMBOL = rf"""
      \p{{Lu}}{{1,3}} \$ | ° [CF] (?! \w )
    | (?<! \w ) (?: [A-G] \# | [A-Za-z] \+\+ ) (?! [\w+\#] )
    | \L<exclaiming_names> ! (?! [!?] )
    | (?i: \L<whole_words> ) (?! \w )
    | (?<! \w ) (?i: \L<proclitics> ) (?= \S )
    | (?<! \w ) \p{{L}}{{1,2}} \*{{1,4}} \p{{Ll}}{{1,4}} (?! [\w*] )
    | (?<! \w ) ['’] (?: n ['’] | \L<clipped> | \d\d s? ) (?! \w | -\w | ['’] \B )
    | (?<! \w ) {EMOTICON} (?! \w )
"""
_ABBREVIATION = r"""
      (?: \p{L} \. ){2,12} (?! \p{L} ) | \p{Lu} \. - \p{Lu} \.
    | (?: \p{Lu} \p{Ll}{0,2} \. ){1,3} (?! \L<capitalized> \b ) \p{Lu} \p{Ll}? (?! \w )
        (?<! \L<starters> ) (?: \. (?! \. ) )?
    | \L<abbreviations> \. (?! \w | \.\. )
        (?! (?<= \b \L<closing_abbreviations> \. ) \s{0,9}+ (?: $ | \L<starters> \b ) )
    | \L<references> \. (?= \s{0,9} \d )
    | \L<shortenings> \. (?= , | \s{1,9} (?! \L<subjects> \b ) [\p{Ll}\d] )
    | (?<! [\w°'’] ) (?! \L<capitalized> ) \p{Lu} \. (?= \s{1,9} \p{L} )
    # Those that no list has: a short word before a comma or a verse, or one that has no vowel.
    | \p{Lu} \p{Ll}{1,4} \. (?= , | \s \d{1,3} (?: : \d | [,;)] \s | \s \L<linking> \b ) )
    | [B-DF-HJ-NP-TV-Z] [b-df-hj-np-tv-xz]{1,4} \. (?= \s (?! \L<subjects> \b ) (?: \p{Ll} | \L<abbreviations> \b ) )
    | (?i: [b-df-hj-np-tv-xz]{2,5} ) (?<! \d \s? \L<units> ) \. (?= \s \d )
"""
_WORD_CONNECTOR = rf"""
      (?<= \d ) [.,:/] (?= \d ) | (?<= \d [eE] ) - (?= \d ) | (?<= \p{{Lu}} ) & (?= \p{{Lu}} )
    | \. (?= \p{{Ll}} | \d )
        (?! (?<= \p{{Ll}}{{3}} \. ) \d{{1,2}} \s{{1,9}} \p{{Lu}} )  # a footnote's number
        (?! (?<= \p{{L}}{{2}} \. ) \L<run_on> (?: ['’] | \s \w ) )  # the next sentence
    | (?<= \p{{L}}{{2}} ) - \r? \n [ \t]*+ (?= \p{{Ll}} ) (?! \L<conjunctions> \b )
    | [{_APOSTROPHES}] (?<! [`‘′] ) | [`‘′] (?= \L<clitic_ends> \b ) | _++ | [\u00ad\u200c\u200d\u2060]++
"""
_JOINER = r"\L<joiners> | [-‐‑] (?i: (?<= (?<! \w ) \L<prefixes> . ) (?= \p{L} ) | (?= \L<suffixes> \b ) )"
# As in French "traité(e)", and in Dutch "land- en tuinbouw".
_ENDING = r"(?: (?i: \L<endings> ) (?! \w ) | - (?= \s? \L<conjunctions> (?! \w ) ) )?"
_PUNCTUATION = r"""
    \.{2,}+ | -{2,}+ | \.? [!?]++ | `` | '' | ’’ | ‘‘ | <{2,}+ | >{2,}+ | \*{2,}+ | ={2,}+ | _{2,}+ | ~{2,}+ | \#{2,}+
    | \+{2,}+ | \${2,}+
"""
# A chunk is a run of characters between spaces. These are the chunks in which a rule above reads beyond a space.
_CONTEXT_DEPENDENT = r"""
      (?<! [A-Za-z] ) (?: \L<conditional> | \p{Lu} \p{Ll}{0,4} | (?i: [b-df-hj-np-tv-xz]{2,5} ) ) \. $
    | \p{L} \. (?: \L<run_on> | \d{1,2} ) $
    | (?<! [A-Za-z] ) (?i: \L<conditionally_fused> ) $
    | - $
"""
_SEPARATOR = re.compile(r"[ \n]|\r\n")
_VISIBLE = regex.compile(f"[^{_GAP}]")
_SIGNED_NUMBER = re.compile(r"[-−+]\.?\d")
_SIMPLE_CHUNK = re.compile(r"""(["“(]?)([A-Za-z]+)([,;:.?]?)(["”)]?)""")
_UNLISTED_ABBREVIATION = re.compile(r"[A-Z][a-z]{0,4}|(?i:[b-df-hj-np-tv-xz]{2,5})")
_MAX_CHUNK_LENGTH = 60  # a longer chunk is unlikely to recur
_LINE_END_HYPHEN = regex.compile(r"-\r?\n[ \t]*")
_NEXT_WORD = regex.compile(r"\s{1,9}(\p{L}{1,20}+)(?!-)")
_TO_ASCII = str.maketrans(dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys("-‐‑", "-"))
_MAX_CLITICS = 3  # as in "shouldn't've'd"
_MIN_HOST_LENGTH = 3  # letters before a clitic that has no hyphen or apostrophe
_UNMATCHABLE_WORD = "\U0010ffff" * 2  # replaces an empty list, which would match everywhere


class WordRules:
    """Applies the rules of the tokenizer `name` to text without markup. `Tokenizer` documents the arguments."""

    def __init__(self, name: TokenizerName, is_word: Callable[[str], bool] | None = None) -> None:
        self.language = language = get_tokenizer_language(name)
        (self._pattern, self._context_pattern), self._is_word = _compile_patterns(name, language), is_word
        self._split_offsets = {word.replace("|", ""): word.index("|") for word in language.fused}
        self._conditional_split_offsets = {word.replace("|", ""): word.index("|") for word in language.fused_before}
        self._clitics = tuple(sorted(language.clitics, key=len, reverse=True))
        self._fused_words = {*self._split_offsets, *self._conditional_split_offsets}
        self._abbreviations = language.titles | language.abbreviations | _list_conditional_abbreviations(language)

    def split_chunk(self, chunk: str) -> tuple[str, ...] | None:
        """Return the tokens of `chunk`, which has no space, or None if it needs `find_chunk_spans`."""
        if len(chunk) > _MAX_CHUNK_LENGTH:
            return None
        if chunk.isalpha() and chunk.isascii() and self._is_plain_word(chunk, False):
            return (chunk,)
        if (match := _SIMPLE_CHUNK.fullmatch(chunk)) and self._is_plain_word(match[2], match[3] == "."):
            return tuple(filter(None, match.groups()))
        if not chunk.isprintable() or _SIGNED_NUMBER.match(chunk) or self._context_pattern.match(chunk):
            return None
        if chunk[-1:].isdigit() and "space" in self.language.thousands:
            return None
        return tuple([chunk[start:end] for start, end in self.find_spans(f"{chunk} ")])

    def find_spans(self, text: str) -> Iterator[Span]:
        """Yield the half-open character offsets of the tokens of `text`, without joining multiwords."""
        for match in self._pattern.finditer(text):
            yield from self._split_match(text, match)

    def find_chunk_spans(self, text: str, start: int) -> tuple[list[Span], int]:
        """Tokenize `text` from `start` to the first space or line feed outside a word, and return that offset too."""
        spans, end = list[Span](), _find_separator(text, start)
        if not _VISIBLE.search(text, start, end):  # so that a run of such chunks takes linear time
            return spans, end
        for match in self._pattern.finditer(text, start):
            if match.start() > end:
                break
            spans += self._split_match(text, match)
            if match.end() >= end and (end := _find_separator(text, match.end())) == match.end():
                break
        return spans, end

    def _split_match(self, text: str, match: regex.Match[str]) -> Iterable[Span]:
        if not match.lastgroup:
            return (match.span(),)
        split_word = self._split_hyphenated_word if "\n" in match[0] else self._split_clitics
        return split_word(text, *match.span())

    def _is_plain_word(self, word: str, has_full_stop: bool) -> bool:
        """Return whether no rule splits the ASCII `word` or joins it to a following full stop, in any context."""
        if (lower := word.lower()) in self._fused_words or lower.endswith(self._clitics):
            return False
        return not has_full_stop or not (word in self._abbreviations or _UNLISTED_ABBREVIATION.fullmatch(word))

    def _split_clitics(self, text: str, start: int, end: int) -> Iterable[Span]:
        """Return the spans of the stem and clitics of `text[start:end]`."""
        word = text[start:end].lower()
        if offset := self._split_offsets.get(word) or (
            word in self._conditional_split_offsets and self._get_conditional_split_offset(word, text, end)
        ):
            return (start, start + offset), (start + offset, end)
        if word.isascii() and word.isalnum() and not word.endswith(self._clitics):
            return ((start, end),)
        stem, offsets = text[start:end].rstrip("_").translate(_TO_ASCII), [end]
        while len(offsets) <= _MAX_CLITICS and (clitic := self._find_clitic(stem)):
            stem = stem[: -len(clitic)]
            offsets.append(start + len(stem))
            if clitic.isalpha():  # only one such clitic: "ku" in Indonesian "bangkunya" is part of the stem
                break
        return pairwise([start, *reversed(offsets)])

    def _find_clitic(self, word: str) -> str | None:
        for clitic in () if word.lower() in self.language.whole_words else self._clitics:
            host, ending = word[: -len(clitic)].strip("_"), word[-len(clitic) :]
            if ending.lower() == clitic and len(host) >= (_MIN_HOST_LENGTH if clitic.isalpha() else 1):
                return clitic
        return None

    def _get_conditional_split_offset(self, word: str, text: str, end: int) -> int:
        following = _NEXT_WORD.match(text, end)
        has_complement = following and following[1].lower() in self.language.complements
        return self._conditional_split_offsets[word] if has_complement else 0

    def _split_hyphenated_word(self, text: str, start: int, end: int) -> Iterator[Span]:
        """Tokenize a word that contains line breaks, splitting it where the hyphen joins a compound."""
        breaks = list(_LINE_END_HYPHEN.finditer(text, start, end))
        fragments = _LINE_END_HYPHEN.split(text[start:end])
        for hyphen, (first, second) in zip(breaks, pairwise(fragments), strict=True):
            if self._is_compound(first, regex.split(r"\W", second, maxsplit=1)[0]):
                yield start, hyphen.start()
                yield hyphen.start(), hyphen.start() + 1
                start = hyphen.end()
        yield from self._split_clitics(text, start, end)

    def _is_compound(self, first: str, second: str) -> bool:
        is_word = self._is_word
        return bool(is_word and not is_word(first + second) and is_word(second) and (is_word(first) or first.istitle()))


def list_tokenizer_names() -> list[TokenizerName]:
    """Return the valid tokenizer names, sorted."""
    return sorted([*load_bundled_languages(), "english-ptb"])


def get_tokenizer_language(name: TokenizerName) -> Language:
    """Return the language of the tokenizer `name`, or raise `UsageError` if it is unknown."""
    return load_language(name.partition("-")[0])


def normalize_token(token: str) -> str:
    """Remove markup and line-break hyphenation from `token`, and collapse its whitespace."""
    if token.isprintable() and "  " not in token:
        return token
    return " ".join(_LINE_END_HYPHEN.sub("", strip_markup(token)).split())


@cache
def _compile_patterns(name: TokenizerName, language: Language) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """Return the pattern of a token, and `_CONTEXT_DEPENDENT`, which is matched backwards from a chunk's end."""
    part = rf"(?: (?= \p{{L}}{{1,9}}+ \. ) (?: {_ABBREVIATION} ) | {_LETTER}++ )"
    italics = r"(?: _{1,2}+ (?! _ ) )?"
    joiners = {"-", "/"} if name == "english-ptb" else language.joiners
    number = f"{_SPACED_THOUSANDS} | {_NUMBER}" if "space" in language.thousands else _NUMBER
    end = _ENDING * ("-" in language.joiners) + italics
    pattern = rf"""
        (?= [^{_GAP}] )
        (?: (?<plain> [A-Za-z]++ ) (?= ,? \s ) | [-,."“”()] (?= \x20 ) | ["“(] (?= [A-Za-z] )  # shortcuts
          | (?= [^\s.:@\#]{{0,90}}+ [.:@\#] \S ) (?: {_ADDRESS} ) | (?= [-−+.\d] ) (?: {number} ) | {_WITH_SYMBOL}
          | (?<word> {italics} {part} (?: (?: {_WORD_CONNECTOR} | {_JOINER} ) {part} )*+ {end} )
          | {_PUNCTUATION}
          | \X
        )
    """
    lists: dict[str, Any] = vars(language) | {
        "abbreviations": language.titles | language.abbreviations,
        "clitic_ends": {clitic.partition("'")[2] for clitic in language.clitics if "'" in clitic},
        "conditional": _list_conditional_abbreviations(language),
        "conditionally_fused": {word.replace("|", "") for word in language.fused_before},
        "joiners": _expand_typographic_variants(joiners),
        "proclitics": _expand_typographic_variants(language.proclitics),
        "whole_words": _expand_typographic_variants(word for word in language.whole_words if not word.isalpha()),
    }
    lists = {field: words or [_UNMATCHABLE_WORD] for field, words in lists.items()}
    flags = regex.VERBOSE | regex.VERSION1
    return (
        regex.compile(pattern, flags, ignore_unused=True, **lists),
        regex.compile(_CONTEXT_DEPENDENT, flags | regex.REVERSE, ignore_unused=True, **lists),
    )


def _find_separator(text: str, start: int) -> int:
    return match.start() if (match := _SEPARATOR.search(text, start)) else len(text)


def _list_conditional_abbreviations(language: Language) -> frozenset[str]:
    """Return the words that keep a full stop or not, depending on the next word."""
    return language.closing_abbreviations | language.references | language.shortenings


def _expand_typographic_variants(words: Iterable[str]) -> set[str]:
    """Return the variants of `words` with each apostrophe and hyphen character."""
    return {word.replace(plain, chr(other)) for word in words for other, plain in _TO_ASCII.items()}
