"""A regular expression matches as in Java, or is refused."""

# ruff: noqa: SIM905

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from headspan import Pattern
from headspan.patterns import PatternError
from headspan.patterns.java_regex import RegexSyntaxError
from headspan.patterns.regexes import Regex

WORDS = [
    *"a A b B e é É ß ẞ aẞ ſ \u212a k ı İ i I σ ς Σ ǅ ª 1 ٣ _ - , + | : & ] ^ $ ~ u 中 €".split(" "),
    *"\u00a0 \u2028 \u0301 aa ab aA abab ss a-b a_b e\u0301a a1 a\u0085 a\u203fb bab aab".split(" "),
    "a b",
]
CLASS_MEMBERS = [
    *r"a b A a-z A-Z é É-ÿ ſ k - , ,-- ^ ] & && && || -- ~~ : [ab] [^a] [:upper:] \w \W \d \s \S \- \x61 \0141".split(),
    *r"\p{Lu} \P{Ll} \p{Lower} \P{Alpha} \Qa-z\E".split(),
    " ",
]
PROPERTIES = """
L Lu Ll Lt LC IsL gc=Nd P Sc Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space IsLatin
sc=Greek InGreek IsHan IsAlphabetic IsLowercase IsUppercase IsTitlecase IsPunctuation IsWhite_Space IsUpper IsAlnum
IsGraph javaLowerCase javaUpperCase javaTitleCase javaLetter javaLetterOrDigit javaDigit javaWhitespace
javaSpaceChar Han
""".split()
ATOMS = [
    *r"a a b A é ß ſ k i İ σ ǅ 1 - ] } . ^ $ | | \b \B \A \z \Z \G \R \w \W \d \D \s \h \v \pL \1 \k<x> \x{61}".split(),
    *r"\0141 \u00e9 \cA \e \- \Q.\E \Q \E \m \N{COMMA} (?i) (?iu) (?U) (?-i) (?x) (?s) (?m) (?d) #".split(),
    " ",
]
GROUPS = "( ( (?: (?<x> (?i: (?= (?! (?<= (?<! (?>".split()
REPEATS = [*[""] * 14, *"* + ? *? +? ?? *+ ++ ?+ {2} {1,} {0,2} {1,2}? {1,2}+ {,2} {2}{2}".split()]


def generate_expression(generator, depth=0):
    parts = [] if depth else [generator.choice(["", "", "", "(?i)", "(?iu)", "(?U)", "(?iU)"])]
    for _ in range(generator.randint(1, 3)):
        kind = generator.random()
        if kind < 0.25:
            members = generator.choices(CLASS_MEMBERS, k=generator.randint(1, 4))
            atom = f"[{generator.choice(['', '^'])}{''.join(members)}]"
        elif kind < 0.35:
            atom = rf"\{generator.choice('pP')}{{{generator.choice(PROPERTIES)}}}"
        elif kind < 0.55 and depth < 2:
            atom = f"{generator.choice(GROUPS)}{generate_expression(generator, depth + 1)})"
        else:
            atom = generator.choice(ATOMS)
        parts.append(atom + generator.choice(REPEATS))
    return "".join(parts)


def format_spans(expression):
    try:
        matches = list(map(Regex(expression).search, WORDS))
    except RegexSyntaxError:
        return "error"
    return " ".join(f"{match.start()}:{match.end()}" if match else "-" for match in matches)


def run_java(expressions):
    command = ["java", Path(__file__).with_name("RegexOracle.java")]
    lines = "\n".join(["\t".join(WORDS), *expressions, ""])
    return subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", check=True).stdout.splitlines()


def has_jdk_17():
    version = shutil.which("javac") and subprocess.run(["javac", "-version"], capture_output=True, text=True).stdout
    return bool(version and version.startswith("javac 17"))


def test_generated_expressions_match_as_in_java_or_are_refused():
    if not has_jdk_17():
        pytest.skip("JDK 17 is not installed")
    generator = random.Random(0)
    expressions = [generate_expression(generator) for _ in range(1500)]
    results = zip(expressions, map(format_spans, expressions), run_java(expressions), strict=True)
    accepted = [result for result in results if result[1] != "error"]
    assert len(accepted) > len(expressions) / 2
    assert [expression for expression, actual, expected in accepted if actual != expected] == []


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(?i)é", "é"),
        ("(?iu)é", "é É"),
        ("(?i)k", "k"),
        ("(?iu)ss", "ss"),
        ("[[:upper:]]", "e : u"),
        (r"[\p{Graph}&&[é€~]]", "~"),
        ("[a||b]", "a b |"),
        (r"\0141", "a"),
        ("[,--]", "- ,"),
        (r"\x{61}", "a"),
        (r"[\p{javaLowerCase}&&[aAéÉ]]", "a é"),
        (r"(?:(?U)\d)", "1 ٣"),
    ],
)
def test_an_expression_matches_the_words_that_java_does(expression, expected):
    compiled = Regex(rf"^(?:{expression})\z")
    assert [word for word in WORDS if compiled.search(word)] == expected.split()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (r"\X", r"\X"),
        (r"\p{Han}", "IsGreek"),
        (r"(?P<x>a)", "(?P<"),
        (r"(?i)(a)\1", "(?i)"),
        (r"(?<=a+)b", "lookbehind"),
        ("a{e<=1}", "nothing to repeat"),
        ("[a&&]", "each side"),
        ("(" * 100, "nested"),
    ],
)
def test_an_expression_without_an_exact_translation_is_refused(expression, message):
    with pytest.raises(PatternError, match=re.escape(message)):
        Pattern(f"/{expression}/")
