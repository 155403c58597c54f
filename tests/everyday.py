"""The regression suite of everyday sentences in `data/everyday.txt`, and a parser's errors on it."""

import re

from support import DATA


def parse_case(line):
    """Return the words of `line`, and its expectations: brackets, tags and the head of the sentence."""
    words, expectations, open_brackets = [], [], []
    for item in line.split():
        if item.startswith("["):
            open_brackets.append((item[1:], len(words)))
        elif item == "]":
            expectations.append(("bracket", *open_brackets.pop(), len(words)))
        else:
            is_head, word, tag = re.fullmatch(r"(\*?)(.+?)(?:/(.+))?", item).groups()
            expectations += [("head", len(words))] * bool(is_head) + [("tag", tag, len(words))] * bool(tag)
            words.append(word)
    assert not open_brackets, line
    return words, expectations


def collect_predictions(sentence):
    brackets = {
        ("bracket", label, phrase.start, phrase.end) for phrase in sentence.constituents for label in (phrase.label, "")
    }
    tags = {("tag", tag, index) for index, tag in enumerate(sentence.tags)}
    return {*brackets, *tags, ("head", sentence.heads.index(None))}


def find_parse_errors(parser):
    """Return the unmet expectations of each sentence that has any."""
    lines = (DATA / "everyday.txt").read_text("utf-8").splitlines()
    cases = [parse_case(line) for line in lines if line and not line.startswith(("#", "=="))]
    parses = parser.parse_tokens_many(words for words, _ in cases)
    unmet = {
        " ".join(words): set(expectations) - collect_predictions(parse)
        for (words, expectations), parse in zip(cases, parses, strict=True)
    }
    return {sentence: expectations for sentence, expectations in unmet.items() if expectations}
