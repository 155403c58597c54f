"""Translating a regular expression of Java 17's `java.util.regex` into the syntax of the `regex` package.

The translation writes out the effect of every flag, so that it depends on no default of the package. A construct that
has no exact equivalent is refused.
"""

import re
import unicodedata
from functools import cache
from string import ascii_letters
from typing import NamedTuple

import regex

MAX_GROUP_DEPTH = 30

_MAX_COUNT = 2**31 - 1
_LAST_CASED_CODE = 0x1E943
_CASE_TABLE_SCAN_SIZE = 60

_QUOTATION = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_COMMENT = re.compile(r"(?:[ \t-\r]|#[^\n\r]*)+")
_FLAGS = re.compile(r"\?([idmsuxU]*)(?:-([idmsuxU]*))?([:)])")
_GROUP_KIND = re.compile(r"\?(?:[=!>]|<[=!]|<(?P<name>[a-zA-Z][a-zA-Z0-9]*)>)|(?!\?)")
_REPEAT = re.compile(r"[?*+]|\{([0-9]{1,10})(,([0-9]{1,10})?)?\}")
_REFERENCE = re.compile(r"\\(?:(?P<number>[1-9])|k<(?P<name>[a-zA-Z][a-zA-Z0-9]*)>)")
_DIGIT = re.compile("[0-9]")
_CLASS_ESCAPE = re.compile(r"\\(?:([dDhHsSvVwW])|([pP])(?:\{([^}]*)\}|([^{])))")
_CHARACTER_ESCAPE = re.compile(
    r"""\\(?:0(?P<octal>[0-3][0-7]{2}|[0-7]{1,2})
    |x(?P<hexadecimal>[0-9a-fA-F]{2}|\{[0-9a-fA-F]{1,8}\})
    |u(?P<utf16>[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|[0-9a-fA-F]{4})
    |N\{(?P<name>[a-zA-Z0-9 -]+)\}
    |c(?P<control>[?-\[\]-_])
    |(?P<plain>[aefnrt]|[^a-zA-Z0-9]))""",
    re.VERBOSE,
)
_CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}

_LINE_BREAKS = r"\n\r\x85\u2028\u2029"
_OUTSIDE_CRLF = r"(?!(?<=\r)\n)"
_UNICODE_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d"
_ANY_CASE = r"\p{Lowercase}\p{Uppercase}\p{Lt}"
_GRAPHIC = r"^\p{White_Space}\p{Cc}\p{Cs}\p{Cn}"
# The members of each class, as they stand between brackets: by default, and under (?U).
_SHORTHAND_CLASSES = {
    "d": ("0-9", r"\p{Nd}"),
    "h": (r"\t\p{Zs}\u180e",) * 2,
    "s": (r" \t-\r", r"\p{White_Space}"),
    "v": (r"\n-\r\x85\u2028\u2029",) * 2,
    "w": ("a-zA-Z0-9_", _UNICODE_WORD),
}
_POSIX_CLASSES = {
    "ASCII": (r"\x00-\x7f",) * 2,
    "Alnum": ("a-zA-Z0-9", r"\p{Alphabetic}\p{Nd}"),
    "Alpha": ("a-zA-Z", r"\p{Alphabetic}"),
    "Blank": (r" \t", r"\t\p{Zs}"),
    "Cntrl": (r"\x00-\x1f\x7f", r"\p{Cc}"),
    "Digit": _SHORTHAND_CLASSES["d"],
    "Graph": (r"!-\~", _GRAPHIC),
    "Lower": ("a-z", r"\p{Lowercase}"),
    "Print": (r" -\~", r"^\p{Zl}\p{Zp}\p{Cc}\p{Cs}\p{Cn}"),
    "Punct": (r"!-/\:-@\[-`{-\~", r"\p{P}"),
    "Space": _SHORTHAND_CLASSES["s"],
    "Upper": ("A-Z", r"\p{Uppercase}"),
    "XDigit": ("0-9a-fA-F", r"\p{Nd}\p{Hex_Digit}"),
}
_CATEGORY = re.compile(
    "(?:Is|gc=|general_category=)?(L[ultmoC]?|M[nec]?|N[dlo]?|Z[slp]?|C[cfosn]?|P[dsecoif]?|S[mcko]?)"
)
_SCRIPT_OR_BLOCK = re.compile(r"(?:(?P<script>Is|sc=|script=)|In|blk=|block=)(?P<name>[a-zA-Z][\w -]*)", re.ASCII)
_JAVA_PROPERTIES = {
    "javaAlphabetic": r"\p{Alphabetic}",
    "javaDigit": r"\p{Nd}",
    "javaLetter": r"\p{L}",
    "javaLetterOrDigit": r"\p{L}\p{Nd}",
    "javaLowerCase": r"\p{Lowercase}",
    "javaSpaceChar": r"\p{Z}",
    "javaTitleCase": r"\p{Lt}",
    "javaUpperCase": r"\p{Uppercase}",
    "javaWhitespace": r"\t-\r\x1c-\x1f[\p{Z}--[\xa0\u2007\u202f]]",
}
_BINARY_PROPERTIES = {name.lower(): members for name, (_, members) in _POSIX_CLASSES.items()} | {
    "alphabetic": r"\p{Alphabetic}",
    "control": r"\p{Cc}",
    "ideographic": r"\p{Ideographic}",
    "letter": r"\p{L}",
    "lowercase": r"\p{Lowercase}",
    "punctuation": r"\p{P}",
    "titlecase": r"\p{Lt}",
    "uppercase": r"\p{Uppercase}",
    "white_space": r"\p{White_Space}",
    "whitespace": r"\p{White_Space}",
}
_CASELESS_CLASSES = {
    **dict.fromkeys(["a-z", "A-Z"], "a-zA-Z"),
    **dict.fromkeys([r"\p{Lowercase}", r"\p{Uppercase}"], _ANY_CASE),
    **dict.fromkeys([r"\p{Ll}", r"\p{Lu}", r"\p{Lt}"], r"\p{LC}"),
}


class RegexSyntaxError(ValueError):
    """Java rejects the expression, or it has no exact translation."""


class Translation(NamedTuple):
    """An expression or a part of one, with the cost of compiling it: its length, with counted repeats written out."""

    text: str
    size: int


def translate_regex(text: str) -> Translation:
    r"""Translate the Java expression `text` for `regex.VERSION1`. Groups keep their numbers, and lose their names.

    Raises:
        RegexSyntaxError: `text` is malformed, or has a construct without an exact equivalent.

    Examples:
        >>> print(translate_regex(r"(?i)é\x{61}\d").text)
        é[aA][0-9]
    """
    return _Translator(_QUOTATION.sub(_expand_quotation, text)).translate_all()


def _expand_quotation(match: re.Match[str]) -> str:
    return match[0] if match[1] is None else "".join(rf"\x{{{ord(character):x}}}" for character in match[1])


class _Translator:
    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0
        self._flags: frozenset[str] = frozenset()
        self._depth = self._group_count = self._lookbehind_depth = self._case_table_scan_count = 0
        self._literal_end = -1
        self._group_numbers: dict[str, int] = {}

    def translate_all(self) -> Translation:
        fragment = self._translate_alternatives()
        if self._position < len(self._text):
            raise RegexSyntaxError("a ) has no opening (")
        return fragment._replace(size=fragment.size + _CASE_TABLE_SCAN_SIZE * self._case_table_scan_count)

    def _translate_alternatives(self) -> Translation:
        parts: list[Translation] = []
        while self._skip_comments() not in ("", ")"):
            if self._accept_text("|"):
                parts.append(Translation("|", 1))
            elif atom := self._translate_atom():
                parts.append(self._translate_repeat(atom))
        return Translation("".join(part.text for part in parts), sum(part.size for part in parts))

    def _translate_atom(self) -> Translation | None:
        if self._accept_text("("):
            return self._translate_group()
        if (character := self._text[self._position]) in "?*+{":
            raise RegexSyntaxError(f"a {character} has nothing to repeat; for the character, write \\{character}")
        text = (
            self._translate_anchor()
            or self._translate_reference()
            or self._translate_class()
            or self._translate_literal()
        )
        return Translation(text, len(text))

    def _translate_repeat(self, atom: Translation) -> Translation:
        self._skip_comments()
        if not (repeat := self._accept_match(_REPEAT)):
            return atom
        min_count = int(repeat[1] or 0)
        if not min_count <= int(repeat[3] or min_count) <= _MAX_COUNT:
            raise RegexSyntaxError(f"the counts in {repeat[0]} are out of order or too large")
        mode = self._read_character() if self._skip_comments() in ("?", "+") else ""
        if mode == "+" or repeat[0] in "*+" or (repeat[2] and not repeat[3]):
            self._refuse_in_lookbehind(f"the repeat {repeat[0]}{mode}")
        # Java does not backtrack into an iteration of a possessive repeat.
        text = f"(?{'>' if mode == '+' else ':'}{atom.text}){repeat[0]}{mode}"
        copy_count = min_count + (repeat[0] == "+") + (repeat[0] in "*+" or bool(repeat[2]))
        return Translation(text, len(text) - len(atom.text) + atom.size * max(copy_count, 1))

    def _translate_group(self) -> Translation | None:
        """Translate what follows a `(`. Return None for flags that hold until the enclosing group ends."""
        outer_flags, opening = self._flags, "(?:"
        if flags := self._accept_match(_FLAGS):
            added, removed = ((letters or "").replace("U", "Uu") for letters in flags.group(1, 2))
            self._flags = self._flags.union(added).difference(removed)
            if flags[3] == ")":
                return None
        elif not (kind := self._accept_match(_GROUP_KIND)):
            raise RegexSyntaxError(f"({self._text[self._position :][:3]} starts no supported group or flag")
        elif (opening := "(" if kind["name"] else f"({kind[0]}") in ("(", "(?>"):
            self._refuse_in_lookbehind("a group other than (?:...)")
            self._group_count += opening == "("
            if kind["name"] and self._group_numbers.setdefault(kind["name"], self._group_count) != self._group_count:
                raise RegexSyntaxError(f"two groups are named {kind['name']}")
        is_lookbehind = opening in ("(?<=", "(?<!")
        self._lookbehind_depth += is_lookbehind
        self._change_depth(1)
        content = self._translate_alternatives()
        if not self._accept_text(")"):
            raise RegexSyntaxError("a ( is never closed")
        self._change_depth(-1)
        self._lookbehind_depth -= is_lookbehind
        self._flags = outer_flags
        return Translation(f"{opening}{content.text})", content.size + len(opening) + 1)

    def _translate_anchor(self) -> str | None:
        """Translate an assertion of position, `.` or `\\R`."""
        character = self._text[self._position]
        token = self._text[self._position : self._position + 1 + (character == "\\")]
        breaks = r"\n" if "d" in self._flags else _LINE_BREAKS
        outside_crlf = "" if "d" in self._flags else _OUTSIDE_CRLF
        match token, "m" in self._flags:
            case ".", _:
                text = "(?s:.)" if "s" in self._flags else f"[^{breaks}]"
            case "^", True:
                text = rf"(?<![^{breaks}]){outside_crlf}(?!\Z)"
            case "$", True:
                text = rf"(?![^{breaks}]){outside_crlf}"
            case "^" | r"\A" | r"\G", _:
                text = r"\A"
            case "$" | r"\Z", _:
                text = "$" if "d" in self._flags else rf"(?=(?:\r\n|[{breaks}])?\Z){outside_crlf}"
            case r"\z", _:
                text = r"\Z"
            case r"\R", _:
                text = r"(?:\r\n|[\n-\r\x85\u2028\u2029])"
            case r"\b" | r"\B", _:
                text = _format_boundary(is_negated=token == r"\B", is_unicode="U" in self._flags)
            case _:
                return None
        self._position += len(token)
        return text

    def _translate_reference(self) -> str | None:
        if not (reference := self._accept_match(_REFERENCE)):
            return None
        self._refuse_in_lookbehind("a back reference")
        number = int(reference["number"] or self._group_numbers.get(reference["name"], 0))
        while reference["number"] and _DIGIT.match(digit := self._skip_comments()):
            if 10 * number + int(digit) > self._group_count:  # Java reads only the digits that name a group
                break
            number = 10 * number + int(self._read_character())
        if not 0 < number <= self._group_count:
            raise RegexSyntaxError(f"{reference[0]} refers to no earlier group")
        if "i" in self._flags:
            raise RegexSyntaxError(f"the back reference {reference[0]} is not supported under (?i)")
        return rf"\g<{number}>"

    def _translate_class(self) -> str | None:
        """Translate a class in brackets, or an escape that stands for one."""
        if self._accept_text("["):
            return self._translate_brackets()
        if not (escape := self._accept_match(_CLASS_ESCAPE)):
            return None
        letter, is_unicode = escape[1] or escape[2], "U" in self._flags
        name = escape[3] or escape[4] or ""
        members = _SHORTHAND_CLASSES[letter.lower()][is_unicode] if escape[1] else _find_property(name, is_unicode)
        if "i" in self._flags:
            members = _ANY_CASE if "title" in name.lower() else _CASELESS_CLASSES.get(members, members)
        return f"[^[{members}]]" if letter.isupper() else f"[{members}]"

    def _translate_brackets(self) -> str:
        self._change_depth(1)
        is_negated, operands = self._accept_text("^"), [""]
        while operands == [""] or not self._accept_text("]"):  # a first ] is a member
            if self._accept_text("&&"):
                if not operands[-1] or self._text.startswith(("&", "]"), self._position):
                    raise RegexSyntaxError("&& needs a class on each side, as in [a-z&&[^e]]")
                operands.append("")
            elif len(operands) > 1 and self._text.startswith("&", self._position):
                raise RegexSyntaxError(r"after &&, write the character & as \&")
            else:
                operands[-1] += self._translate_class() or self._translate_range()
        self._change_depth(-1)
        members = operands[0] if len(operands) == 1 else f"[{'&&'.join(f'[{operand}]' for operand in operands)}]"
        return f"[{'^' * is_negated}{members}]"

    def _translate_range(self) -> str:
        first = last = self._read_member()
        if not self._text.startswith(("-[", "-]"), self._position) and self._accept_text("-"):
            if (last := self._read_member()) < first:
                raise RegexSyntaxError(f"the range {first}-{last} is out of order")
            self._case_table_scan_count += {"i", "u"} <= self._flags
            return f"{_escape_character(first)}-{_escape_character(last)}{self._list_other_cases(first, last)}"
        return _escape_character(first) + self._list_other_cases(first)

    def _read_member(self) -> str:
        if self._position == len(self._text):
            raise RegexSyntaxError("a [ is never closed")
        if "x" in self._flags and _COMMENT.match(self._text, self._position):
            raise RegexSyntaxError("under (?x), a space or # in a class needs a backslash")
        return self._read_literal()

    def _translate_literal(self) -> str:
        is_in_run, character = self._position == self._literal_end, self._read_literal()
        self._literal_end, other_cases = self._position, self._list_other_cases(character)
        if character == "ß" and {"i", "u"} <= self._flags:  # Java equates it with its capital only beside a literal
            following = self._skip_comments()
            if not is_in_run and following not in "?*+{()[|.$":
                raise RegexSyntaxError("under (?iu), a ß that starts a word is ambiguous; write [ßẞ]")
            other_cases = "ẞ" * (is_in_run and following not in ("?", "*", "+", "{"))
        return f"[{_escape_character(character)}{other_cases}]" if other_cases else _escape_character(character)

    def _list_other_cases(self, first: str, last: str | None = None) -> str:
        """Return the further characters that `first`, or the range up to `last`, matches under the current flags."""
        if "i" not in self._flags:
            return ""
        if "u" not in self._flags:
            letters = (letter for letter in ascii_letters if first <= letter <= (last or first))
            return "".join(letters).swapcase()
        if last is None:
            return "" if first == "ß" else _build_case_groups().get(_fold_case(first), "")
        members = (
            member
            for member, upper, folded in _list_cased_characters()
            if first <= upper <= last or first <= folded <= last
        )
        return "".join(member for member in members if not first <= member <= last)

    def _read_literal(self) -> str:
        if not self._text.startswith("\\", self._position):
            return self._read_character()
        if not (escape := self._accept_match(_CHARACTER_ESCAPE)):
            raise RegexSyntaxError(f"the escape {self._text[self._position :][:2]} is invalid or not supported here")
        if "x" in self._flags and escape["octal"] and _COMMENT.match(self._text, self._position):
            raise RegexSyntaxError(rf"under (?x), write {escape[0]} in hexadecimal, as in \x41")
        try:
            return _decode_escape(escape)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise RegexSyntaxError(f"{escape[0]} is no character") from None

    def _refuse_in_lookbehind(self, construct: str) -> None:
        if self._lookbehind_depth:
            raise RegexSyntaxError(f"{construct} is not supported in a lookbehind")

    def _change_depth(self, step: int) -> None:
        self._depth += step
        if self._depth > MAX_GROUP_DEPTH:
            raise RegexSyntaxError(f"its groups are nested more than {MAX_GROUP_DEPTH} deep")

    def _skip_comments(self) -> str:
        """Skip white space and comments under (?x), and return the next character, which is empty at the end."""
        if "x" in self._flags:
            self._accept_match(_COMMENT)
        return self._text[self._position : self._position + 1]

    def _read_character(self) -> str:
        self._position += 1
        return self._text[self._position - 1]

    def _accept_text(self, text: str) -> bool:
        is_next = self._text.startswith(text, self._position)
        self._position += len(text) * is_next
        return is_next

    def _accept_match(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        if match := expression.match(self._text, self._position):
            self._position = match.end()
        return match


def _decode_escape(escape: re.Match[str]) -> str:
    value = escape[str(escape.lastgroup)]
    match escape.lastgroup:
        case "octal":
            return chr(int(value, 8))
        case "hexadecimal":
            return chr(int(value.strip("{}"), 16))
        case "utf16":
            return bytes.fromhex(value.replace(r"\u", "")).decode("utf-16-be", "surrogatepass")
        case "name":
            return chr(ord(unicodedata.lookup(value)))  # `ord` refuses a named sequence of several characters
        case "control":
            return chr(ord(value) ^ 64)
    return _CONTROLS.get(value, value)


def _escape_character(character: str) -> str:
    return character if character.isalnum() or not character.isascii() else rf"\x{ord(character):02x}"


def _find_property(name: str, is_unicode: bool) -> str:
    if category := _CATEGORY.fullmatch(name):
        return rf"\p{{{category[1]}}}"
    if name in _POSIX_CLASSES:
        return _POSIX_CLASSES[name][is_unicode]
    if members := _JAVA_PROPERTIES.get(name) or (name.startswith("Is") and _BINARY_PROPERTIES.get(name[2:].lower())):
        return members
    if parts := _SCRIPT_OR_BLOCK.fullmatch(name):
        try:
            return str(regex.compile(rf"\p{{{'Script' if parts['script'] else 'Block'}={parts['name']}}}").pattern)
        except regex.error:
            pass
    raise RegexSyntaxError(rf"there is no supported property {name!r}; examples are \p{{Lu}} and \p{{IsGreek}}")


def _format_boundary(*, is_negated: bool, is_unicode: bool) -> str:
    """In Java 17, a word has the letters and digits of all scripts, with any combining marks that follow them."""
    if is_unicode:
        return r"\B" if is_negated else r"\b"
    in_word, outside_word = "=!" if is_negated else "!="
    base = r"\p{L}\p{Nd}"
    after_no_base = f"(?(?<=_)(?{in_word}[{base}_])|(?{outside_word}[{base}_]))"
    return rf"(?(?<=[{base}]\p{{Mn}}*)(?{in_word}[{base}\p{{Mn}}_])|{after_no_base})"


def _to_upper(character: str) -> str:
    """Return Unicode's simple uppercase mapping, which has one character."""
    return next((other for other in (character.upper(), character.title()) if len(other) == 1), character)


def _fold_case(character: str) -> str:
    return _to_upper(character).lower()[0]


@cache
def _list_cased_characters() -> list[tuple[str, str, str]]:
    """Return each character that has a case, with its uppercase and its folded form."""
    characters = (
        character for character in map(chr, range(_LAST_CASED_CODE + 1)) if character.upper() != character.lower()
    )
    return [(character, _to_upper(character), _fold_case(character)) for character in characters]


@cache
def _build_case_groups() -> dict[str, str]:
    """Return the characters that are equal under (?iu), by their folded form."""
    groups: dict[str, str] = {}
    for character, _, folded in _list_cased_characters():
        groups[folded] = groups.get(folded, "") + character
    return groups
