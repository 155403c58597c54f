"""Tokenizer accuracy on a treebank without raw text. The text is reconstructed by the language's typographic rules."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from headspan.scoring.dependencies import UDSentence, score_dependencies
from headspan.text import Tokenizer, load_language, split_sentences
from headspan.trees import read_trees, unescape
from headspan.trees.escapes import split_multiword

_OPEN, _CLOSE = "\ue000", "\ue001"  # prefixes for punctuation that can either open or close
_NO_SPACE_AFTER = {"": rf"[(\[¿¡/$]|{_OPEN}.", "fr": r"\w.*['-]", "id": "-"}
_NO_SPACE_BEFORE = {"": rf"[.,)\]/;:?!%]|\.\.+|{_CLOSE}.", "fr": r"-[^\W\d].*", "id": "-|nya|ku|mu"}
_FRENCH_SPACED = {";", ":", "?", "!", "%", f"{_CLOSE}»"}
_ENDS_IN_STOP = re.compile(r"""[.?!][\s"'»)-]*$""")


def detokenize(words: list[str], language_code: str) -> str:
    """Join `words` into a sentence, with the language's spacing around punctuation."""
    after, before = (
        re.compile(f"{rules['']}|{rules.get(language_code, '$')}") for rules in (_NO_SPACE_AFTER, _NO_SPACE_BEFORE)
    )
    text = previous = ""
    for word in _mark_quote_directions(words, language_code):
        if language_code == "fr" and (word in _FRENCH_SPACED or previous == f"{_OPEN}«"):
            text += "\N{NO-BREAK SPACE}"
        elif previous and not (after.fullmatch(previous) or before.fullmatch(word)):
            text += " "
        text, previous = text + word.lstrip(_OPEN + _CLOSE), word
    return text


def _mark_quote_directions(words: list[str], language_code: str) -> Iterator[str]:
    """Prefix quotes and Spanish dashes alternately with `_OPEN` and `_CLOSE`. Before only punctuation, they close."""
    is_open = dict.fromkeys("\"'-" if language_code == "es" else "\"'", False)
    for index, word in enumerate(words):
        if word in is_open:
            is_last = not any(map(str.isalnum, "".join(words[index:])))
            closes = is_open[word] or is_last or words[index + 1] in ",.;"
            is_open[word] = not closes and (word != "-" or index > 0)  # a dialogue dash is unpaired
            yield (_CLOSE if closes else _OPEN) + ("«»"[closes] if language_code == "fr" and word == '"' else word)
        else:
            yield word


def join_sentences(sentences: Iterable[str], language_code: str, *, has_breaks: bool) -> str:
    """Concatenate `sentences`. With `has_breaks`, a paragraph break follows each that lacks final punctuation."""
    stops = tuple(load_language(language_code).stops)
    ends = {True: " ", False: "\n\n" if has_breaks else " "}
    return "".join(
        sentence + ends[bool(_ENDS_IN_STOP.search(sentence)) or sentence.endswith(stops)] for sentence in sentences
    )


def score_tokenization(file: Path, language_code: str) -> list[float]:
    """Return token F1, sentence F1, and sentence F1 without paragraph breaks."""
    tokens = ([unescape(word) for word in tree.leaves()] for tree in read_trees(file))
    gold = [list(map(split_multiword, words)) if language_code == "fr" else words for words in tokens]
    tokenizer, metrics = Tokenizer(load_language(language_code).name), []
    for has_breaks in True, False:
        text = join_sentences(
            (detokenize(words, language_code) for words in gold), language_code, has_breaks=has_breaks
        )
        predicted = (segment.words for segment in split_sentences(io.StringIO(text, newline=""), tokenizer, 1000))
        score = score_dependencies(*(map(_normalize_sentence, sentences) for sentences in (gold, predicted)))
        metrics += [score.tokens.f1, score.sentences.f1] if has_breaks else [score.sentences.f1]
    return metrics


def _normalize_sentence(words: Iterable[str]) -> UDSentence:
    return UDSentence([re.sub("[«»]", '"', word) for word in words])
