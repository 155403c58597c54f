"""Detecting text that is not in a model's language, which the model would parse wrongly but with high confidence."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from headspan.text.language import Language, load_bundled_languages

_SAMPLE_SIZE = 40
"""The number of sentences to inspect. More would not improve the detection."""

_MIN_WORDS = 4
_MAX_WORDS_PER_FUNCTION_WORD = 30  # a heading or a list of keywords is shorter than this


def is_other_language(sentences: Iterable[Sequence[str]], language: Language, is_word: Callable[[str], bool]) -> bool:
    """Detect whether sentences are in another language.

    Missing function words are necessary but not sufficient, because headlines and queries lack them too. A monolingual
    encoder must also have many out-of-vocabulary words. With a multilingual encoder, the text must have another
    language's function words, or be long. Capitalized words are not counted as content words, as they may be names.

    Args:
        sentences: The tokenized sentences.
        language: The model's language.
        is_word: Tests whether a word is in the encoder's vocabulary.

    Returns:
        Whether the sentences appear not to be in `language`.
    """
    tokens = [word for sentence in islice(sentences, _SAMPLE_SIZE) for word in sentence if word.isalpha()]
    words = [word for word in tokens if word == word.lower()]

    def find_function_words(candidate: Language) -> list[str]:
        return [word for word in map(str.lower, tokens) if word in candidate.function_words]

    def is_present(other: Language) -> bool:  # one word may be shared by chance, as "is" is by Dutch and English
        return len(set(matches := find_function_words(other))) > 1 and len(matches) >= 0.2 * len(tokens)

    def is_in_vocabulary(candidate: Language) -> bool:
        return sum(map(is_word, candidate.function_words)) > 0.9 * len(candidate.function_words)

    function_word_count = len(find_function_words(language))
    if len(words) < _MIN_WORDS or function_word_count * 20 > len(tokens) or not is_in_vocabulary(language):
        return False
    others = [other for other in load_bundled_languages().values() if other != language]
    if any(map(is_in_vocabulary, others)):
        return len(words) > _MAX_WORDS_PER_FUNCTION_WORD * (function_word_count + 1) or any(map(is_present, others))
    unknown = {word for word in words if not (word.isascii() and is_word(word))}
    return len(unknown) >= max(2, 0.3 * len(set(words)))
