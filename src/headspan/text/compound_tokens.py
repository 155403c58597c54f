"""Finding the user's tokens that hold several of a treebank's, such as "didn't" and "bring.", and splitting them."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import BoolArray, Int32Array, Strings, to_offsets
from headspan.text.tokenizer import Tokenizer
from headspan.trees import normalize_form, unescape

_MAX_SPLIT_LENGTH = 200  # characters; a longer token stays whole
# A superset of the tokens that `_classify_token` finds to be attached to anything.
_MAY_BE_COMPOUND = re.compile(r"""[^\W_]{2}[.,;:!?"”»)]|\w[,;:!?"”»)]|["“«¿¡(]\w|\w['’]\w""")
_LEADING_MARKS, _TRAILING_MARKS = frozenset('"“«¿¡('), frozenset(',;:!?"”»)')

_HAS_CLITIC, _HAS_MARK, _HAS_FULL_STOP, _IS_CLITIC, _IS_MARK = (1 << bit for bit in range(5))


class TokenParts(NamedTuple):
    """The parts of all tokens. A token that is not split is its own only part.

    Attributes:
        forms: `[part_count]`.
        offsets: `[token_count + 1]`. The index of each token's first part, and then the number of parts.
    """

    forms: Strings
    offsets: Int32Array


def split_compound_tokens(
    forms: Strings, offsets: Int32Array, sentences: NDArray[np.intp], tokenizer: Tokenizer, max_words: int
) -> TokenParts | None:
    """Tokenize the tokens of each sentence that is evidently not tokenized in a treebank's style.

    The evidence is a word with an attached clitic, in a sentence without a separate one; a word with attached
    punctuation, in a sentence that has no separate punctuation; or a full stop that is attached to the last word.
    Hyphens are no evidence, as treebanks differ on them.

    Args:
        forms: `[token_count]`. The tokens.
        offsets: `[sentence_count + 1]`. The index of each sentence's first token.
        sentences: The indices of the sentences that may be split, in order. Each has tokens, all of them valid.
        tokenizer: The tokenizer of the model.
        max_words: A sentence that would get more parts is not split.

    Returns:
        The parts, or None if no token is split.
    """
    if not _MAY_BE_COMPOUND.search(" ".join(forms.vocabulary)):
        return None
    sentences = sentences[_find_untokenized_sentences(forms, offsets, tokenizer)[sentences]]
    if not len(sentences):
        return None
    words, bounds = forms.to_list(), offsets.tolist()
    rows = [range(bounds[sentence], bounds[sentence + 1]) for sentence in sentences.tolist()]
    tokens = tokenizer.tokenize_texts([" ".join(words[row.start : row.stop]) for row in rows])
    indices = np.concatenate([np.arange(row.start, row.stop) for row in rows])
    lengths = forms.apply(len, np.int64)[indices]
    starts = (lengths + 1).cumsum() - lengths - 1  # of each of these tokens in `tokens.text`
    owners = starts.searchsorted(tokens.starts, "right") - 1
    is_cut = forms.apply(_is_splittable)[indices][owners]
    is_cut[1:] &= tokens.ends[:-1] > starts[owners[1:]]  # the previous part overlaps the same token
    is_cut[:1] = False
    owner_sentences = offsets.searchsorted(indices[owners], "right") - 1
    part_counts = np.diff(offsets) + np.bincount(owner_sentences[is_cut], minlength=len(offsets) - 1)
    is_cut &= (part_counts <= max_words)[owner_sentences]
    if not is_cut.any():
        return None

    cuts: dict[int, list[int]] = {}
    cut_owners = owners[is_cut]
    for index, cut in zip(
        indices[cut_owners].tolist(), (tokens.starts[is_cut] - starts[cut_owners]).tolist(), strict=True
    ):
        cuts.setdefault(index, [0]).append(cut)
    parts, next_index = list[str](), 0
    for index, token_cuts in cuts.items():
        parts += words[next_index:index]
        parts += [words[index][start:end].strip() for start, end in pairwise([*token_cuts, None])]
        next_index = index + 1
    counts = np.bincount(indices[cut_owners], minlength=len(words)) + 1
    return TokenParts(Strings.from_strings(parts + words[next_index:]), to_offsets(counts))


def _is_splittable(token: str) -> bool:
    """A treebank's escape, such as `-LRB-`, or its multiword, such as `sans_qu'`, stays whole."""
    if token.isalpha():
        return True
    is_treebank_form = unescape(token) != token or "_" in token.strip('_.,;:!?"“”()')
    return len(token) <= _MAX_SPLIT_LENGTH and token.isprintable() and not is_treebank_form


def _find_untokenized_sentences(forms: Strings, offsets: Int32Array, tokenizer: Tokenizer) -> BoolArray:
    flags = forms.apply(lambda token: 0 if token.isalpha() else _classify_token(token, tokenizer), np.int8)
    is_filled = offsets[1:] > offsets[:-1]
    united, last = np.zeros((2, len(is_filled)), np.int8)
    if is_filled.any():
        united[is_filled] = np.bitwise_or.reduceat(flags, offsets[:-1][is_filled])
        last[is_filled] = flags[offsets[1:][is_filled] - 1]
    has_clitic, has_mark = (
        united & (attached | separate) == attached
        for attached, separate in ((_HAS_CLITIC, _IS_CLITIC), (_HAS_MARK, _IS_MARK))
    )
    return np.asarray(has_clitic | has_mark | (last & _HAS_FULL_STOP > 0))


def _classify_token(token: str, tokenizer: Tokenizer) -> int:
    if token in (".", ",", "?", "!"):
        return _IS_MARK
    if _is_clitic(token, tokenizer):
        return _IS_CLITIC
    if not (_MAY_BE_COMPOUND.search(token) and _is_splittable(token)):
        return 0
    parts = tokenizer.split_token(token)
    if len(parts) < 2:
        return 0
    flags = _HAS_CLITIC * any(_is_clitic(part, tokenizer) for part in parts)
    flags |= _HAS_MARK * (parts[0] in _LEADING_MARKS or parts[-1][-1] in _TRAILING_MARKS)
    is_abbreviation = parts[0] in tokenizer.language.abbreviations or parts[0] in tokenizer.language.shortenings
    return flags | _HAS_FULL_STOP * ("." in parts[1:] and parts[0][-1].isalnum() and not is_abbreviation)


def _is_clitic(token: str, tokenizer: Tokenizer) -> bool:
    form, language = normalize_form(token).lower(), tokenizer.language
    return "'" in form and (form in language.clitics or form in language.proclitics)
