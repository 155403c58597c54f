import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import headspan
from headspan import HeadspanError
from support import FEW_TREES

WORDS = ["The", "old", "dog", "barks", "loudly", "at", "night", "."]


def test_a_sentence_and_its_constituents(parser):
    sentence = parser.parse_tokens(WORDS)
    assert str(sentence) == FEW_TREES.splitlines()[0]
    clause, subject, predicate, *_ = sentence.constituents
    assert [constituent.label for constituent in sentence.constituents] == ["S", "NP", "VP", "ADVP", "PP", "NP"]
    assert clause.parent is None
    assert clause.children == [subject, predicate]
    assert predicate.parent == clause
    assert predicate.text == "barks loudly at night"
    assert predicate.start == 3
    assert predicate.end == 7
    assert predicate.start_char == 12
    assert predicate.end_char == 33
    assert 0.5 < subject.confidence <= 1
    assert subject.head_word == WORDS[subject.head_index] in WORDS[:3]
    assert [(token.tag, sentence.text[token.start_char : token.end_char]) for token in sentence.tokens][2] == (
        "NN",
        "dog",
    )
    assert pickle.loads(pickle.dumps(sentence)).to_dict() == sentence.to_dict()


@pytest.mark.parametrize("decoder", ["mbr", "viterbi"])
@pytest.mark.parametrize("length", [1, 30, 101, 260])
def test_heads_agree_with_the_tree_at_any_length(get_trained_model, decoder, length):
    words = list(itertools.islice(itertools.cycle([*WORDS, ",", "unseen"]), length))
    sentence = headspan.load(get_trained_model(), decoder=decoder).parse_tokens(words)
    assert sentence.tree.leaves() == words
    assert sentence.pruned == (length > 100)
    heads = [token.head for token in sentence.tokens]
    assert heads.count(None) == 1
    assert all(words[word] in ",." for word, head in enumerate(heads) if head is not None and words[head] in ",.")
    for constituent, (node, start, end) in zip(sentence.constituents, sentence.tree.phrases(), strict=True):
        assert [word for word in range(start, end) if heads[word] not in range(start, end)] == [constituent.head_index]
        before = sum(len(child.leaves()) for child in node.children[: node.head_child])
        assert 0 <= constituent.head_index - start - before < len(node.children[node.head_child].leaves())


def test_a_model_without_arcs_has_no_heads(get_trained_model):
    sentence = headspan.load(get_trained_model("con")).parse_tokens(WORDS)
    heads = [token.head for token in sentence.tokens] + [phrase.head_word for phrase in sentence.constituents]
    assert heads == [None] * 14


def test_escaped_and_plain_brackets_parse_alike(parser):
    plain, escaped = parser.parse_tokens_many([["dog", "(", "old", ")"], ["dog", "-LRB-", "old", "-RRB-"]])
    assert str(plain) == str(escaped)
    assert plain.heads == escaped.heads


def test_invalid_sentences_do_not_affect_their_batch(get_trained_model):
    too_long, invalid, valid = headspan.load(get_trained_model(), max_words=8).parse_tokens_many(
        [WORDS * 2, ["\ud800"], WORDS]
    )
    assert "16 words, and the limit is 8" in too_long.error
    assert "not valid Unicode" in invalid.error
    assert str(valid) == FEW_TREES.splitlines()[0]


@pytest.mark.parametrize("tokens", ["The dog", ["The", 3], None])
def test_what_is_no_list_of_strings_is_refused(parser, tokens):
    with pytest.raises(HeadspanError, match=r"must (be|have)"):
        parser.parse_tokens(tokens)


def test_an_endless_stream_is_parsed_lazily(parser):
    assert next(parser.parse_tokens_many(itertools.repeat(WORDS * 5))).tree.leaves() == WORDS * 5


def test_threads_can_share_a_parser(parser):
    sentences = [WORDS[start:] for start in range(8)] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(parser.parse_tokens, sentences)) == [parser.parse_tokens(words) for words in sentences]


@pytest.mark.parametrize(
    ("method", "argument", "hint"),
    [
        ("parse", ["It rains.", "It snows."], "several texts go to parse_many"),
        ("parse_tokens", [["It", "rains"]], "several sentences go to parse_tokens_many"),
        ("parse_tokens", [("It", "PRP")], "tags go to the argument tags"),
    ],
)
def test_the_calling_convention_of_another_parser_gets_a_hint(parser, method, argument, hint):
    with pytest.raises(HeadspanError, match=hint):
        getattr(parser, method)(argument)


def test_parse_corpus_makes_each_text_a_document(english_parser):
    texts = ["It rains. We go.\n\nThey stay.", "", "Hi."]
    corpus = english_parser.parse_corpus(iter(texts))
    assert [(origin.id, origin.number, origin.starts_document) for origin in corpus.origins] == [
        (1, 1, True),
        (1, 2, False),
        (1, 3, False),
        (2, 4, True),
        (3, 5, True),
    ]
    assert corpus.sentences.starts_paragraph.tolist()[:3] == [True, False, True]
    expected = [sentence.to_dict() for sentences in english_parser.parse_many(texts) for sentence in sentences]
    assert [sentence.to_dict() for sentence in corpus if sentence.words] == expected
    assert len(english_parser.parse_corpus([])) == 0
    with pytest.raises(HeadspanError, match="takes several texts"):
        english_parser.parse_corpus("It rains.")
