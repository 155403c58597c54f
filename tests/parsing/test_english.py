"""The bundled model: edge-case input, batching, threads, forking and serialization."""

import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import nltk
import pytest

import everyday
import headspan
from headspan import HeadspanError, Sentence, Tree
from headspan.models.catalog import resolve_model_directory
from support import DATA, EXAMPLES

CASES = {case["id"]: case for case in map(json.loads, (DATA / "text.jsonl").read_text("utf-8").splitlines())}
EXPECTED_WORDS = {
    "t01": ["The old ferry crosses the river twice a day ."],
    "t02": [],
    "t03": [],
    "t05": ["Thanks"],
    "t06": ["?! ..."],
    "t07": ["The pump was checked on Monday ."],
    "t08": ["The committee agreed that the footbridge should stay closed until the repairs are finished ."],
    "t13": ["The main\xadte\xadnance crew arrived early ."],
    "t14": ["The totals are on the next page .", "They were revised in March ."],
    "t16": ["The valve ( see part [ 4 ] of the guide ) must stay shut { always } ."],
    "t19": ["Our 👨\u200d👩\u200d👧 trip was great 👍🏽 and the food was too :)"],
    "t20": ["Read https://example.org/wiki/Crane_(bird)?lang=en#diet or write to info@example.org for more ."],
    "t21": ["“ We ca n’t find the keeper ’s ladder , ” they said — it ’s gone ."],
    "t22": ["The 6.45 a.m. train costs approx. $ 12.50 , i.e. less than the bus .", "Is it full ?", "No ."],
    "t23": ["Opening hours", "The library opens at nine", "It closes at five"],
    "t24": [
        "Rain fell .",
        "The long road through the valley was closed for most of the following week .",
        "Nobody minded much .",
        "The schools stayed open all the same .",
    ],
    "t28": ["The cafe\u0301 on the ﬁrst ﬂoor sells ½ portions at 20 °C ."],
    "t30": ["桥 已 经 修 好 了 。", "明 天 可 以 通 车 。"],
    "t31": ["The sign said مرحبا on one side and добро пожаловать on the other ."],
}
SENTENCES = [tree.leaves() for tree in headspan.read_trees(EXAMPLES / "train.mrg")]


def check_invariants(sentence):
    reparsed = Tree.from_string(str(sentence))
    assert len(reparsed.leaves()) == len(sentence.words)
    assert reparsed.chains() == sentence.tree.chains()
    assert all(token.tag for token in sentence.tokens)
    assert sentence.heads.count(None) == 1
    assert all(phrase.start <= phrase.head_index < phrase.end for phrase in sentence.constituents)
    assert headspan.debinarize(headspan.binarize(sentence.tree)) == sentence.tree


def test_each_text_case(english_parser):
    texts = {name: case["text"] for name, case in CASES.items() if "text" in case}
    for (name, text), sentences in zip(texts.items(), english_parser.parse_many(texts.values()), strict=True):
        assert [" ".join(sentence.words) for sentence in sentences] == EXPECTED_WORDS[name]
        assert sentences == english_parser.parse(text)
        for sentence in sentences:
            check_invariants(sentence)
            parts = [sentence, *sentence.tokens, *sentence.constituents]
            assert [text[part.start_char : part.end_char] for part in parts] == [part.text for part in parts]


def test_each_token_case(english_parser):
    cases = [case for case in CASES.values() if "tokens" in case]
    for case, sentence in zip(cases, english_parser.parse_tokens_many(case["tokens"] for case in cases), strict=True):
        assert [token.text for token in sentence.tokens] == case["tokens"]
        assert sentence.pruned == (case["kind"] == "long")
        if case["kind"] == "empty":
            assert sentence.tree is None
            assert sentence.error is None
        elif case["kind"] == "whitespace":
            first = next(index for index, token in enumerate(case["tokens"]) if not token.strip())
            assert sentence.tree is None
            assert f"index {first}" in sentence.error
        else:
            check_invariants(sentence)


def test_typography_and_escapes_change_no_parse(english_parser):
    curly, escaped = CASES["t21"]["text"], CASES["t18"]["tokens"]
    plain = [{"-LRB-": "(", "-RRB-": ")"}.get(token, token) for token in escaped]
    straight = curly.translate(str.maketrans("“”’", '""\''))
    for actual, expected in [
        english_parser.parse(curly) + english_parser.parse(straight),
        english_parser.parse_tokens_many([escaped, plain]),
    ]:
        assert actual.tree.chains() == expected.tree.chains()
        assert actual.tags == expected.tags
        assert actual.heads == expected.heads


def test_both_attachments_are_among_the_best_trees(scripted_parser):
    sentence = scripted_parser.parse_tokens(CASES["t32"]["tokens"], k_best=5)
    trees = [ranked.tree for ranked in sentence.k_best]
    assert len(set(trees)) == 5
    assert sentence.tree == trees[0]
    assert all(first.score >= second.score for first, second in pairwise(sentence.k_best))
    assert {(3, 8) in tree.chains() for tree in trees} == {True, False}


def test_everyday_sentences(english_parser):
    errors = everyday.find_parse_errors(english_parser)
    assert len(errors) <= 9, errors


def test_it_has_function_tags_and_universal_dependencies(english_parser):
    (sentence,) = english_parser.parse("The old ferry crosses the river.")
    assert [phrase.functions for phrase in sentence.find("NP")] == [("SBJ",), ()]
    assert [token.deprel for token in sentence.tokens] == ["det", "amod", "nsubj", "root", "det", "obj", "punct"]


def test_heads_follow_linguistic_convention(english_parser):
    (sentence,) = english_parser.parse("The old ferry crosses the wide river.")
    assert [(phrase.label, phrase.head_word) for phrase in sentence.constituents] == [
        ("S", "crosses"),
        ("NP", "ferry"),
        ("VP", "crosses"),
        ("NP", "river"),
    ]
    assert [(head.text, word.text) for head, word in sentence.dependencies][:2] == [("ferry", "The"), ("ferry", "old")]


def to_dicts(sentences):
    return [sentence.to_dict() for sentence in sentences]


@pytest.fixture(scope="module")
def sequential_results(english_parser):
    return to_dicts(map(english_parser.parse_tokens, SENTENCES))


def test_neither_batches_nor_threads_change_a_result(english_parser, sequential_results):
    assert to_dicts(english_parser.parse_tokens_many(SENTENCES[::-1]))[::-1] == sequential_results
    assert to_dicts(headspan.load(threads=5).parse_tokens_many(SENTENCES)) == sequential_results
    with ThreadPoolExecutor(8) as pool:
        assert to_dicts(pool.map(english_parser.parse_tokens, SENTENCES)) == sequential_results


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system can't fork")
def test_a_process_forked_after_a_parse_returns_the_same_results(english_parser, sequential_results):
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(
        target=lambda: queue.put(to_dicts(english_parser.parse_tokens_many(SENTENCES))), daemon=True
    ).start()
    assert queue.get(timeout=120) == sequential_results


def test_a_parser_can_be_pickled(english_parser, sequential_results):
    english_parser.parse("Raw text, so that it has its tokenizer.")
    assert pickle.loads(pickle.dumps(english_parser)).parse_tokens(SENTENCES[0]).to_dict() == sequential_results[0]


def test_a_sentence_round_trips_through_json_pickle_and_nltk(english_parser):
    sentence = english_parser.parse("It rained. The lid (not the jar) is cracked.", k_best=3)[1]
    for copy in Sentence.from_json(sentence.to_json()), pickle.loads(pickle.dumps(sentence)):
        assert copy == sentence
        assert copy.to_dict() == sentence.to_dict()
        assert copy.draw("svg") == sentence._repr_svg_()
    assert str(Sentence.from_nltk(nltk.Tree.fromstring(str(sentence.to_nltk())))) == str(sentence)


def test_hyphenation_at_a_line_break_does_not_change_the_parse(english_parser):
    (hyphenated,), (unhyphenated,) = english_parser.parse_many(
        ["The experi-\r\nment failed.", "The experiment failed."]
    )
    assert [phrase.confidence for phrase in hyphenated.constituents] == [
        phrase.confidence for phrase in unhyphenated.constituents
    ]


def test_a_tree_has_one_probability_however_it_is_written(scripted_parser):
    tree = "(S (NP (PRP It)) (VP (VBD rained)) (. .))"
    forms = [f"( {tree})", f"(ROOT {tree})", tree.replace("NP", "NP-SBJ"), scripted_parser.parse("It rained.")[0]]
    assert set(map(scripted_parser.probability, forms)) == {scripted_parser.probability(tree)}
    assert scripted_parser.probability(tree) > 0.5


def test_the_bundled_model_is_small():
    assert sum(file.stat().st_size for file in resolve_model_directory("en-small").iterdir()) <= 26_000_000


@pytest.mark.parametrize("call", [lambda parser: parser.parse(["a"]), lambda parser: list(parser.parse_many("a"))])
def test_a_wrong_argument_type_is_rejected(english_parser, call):
    with pytest.raises(HeadspanError, match="parse"):
        call(english_parser)


@pytest.mark.parametrize(
    "text",
    [
        "Le vieux bac traverse la rivière deux fois par jour.",
        "Die alte Fähre überquert den Fluss zweimal am Tag.",
        "El viejo barco cruza el río dos veces al día.",
        "De oude veerboot steekt twee keer per dag de rivier over.",
        "Старый паром пересекает реку дважды в день.",
        "桥已经修好了。",
    ],
)
def test_another_language_gets_one_warning(text, caplog):
    parser = headspan.load()
    parser.parse(text)
    parser.parse(text)
    assert caplog.text.count("does not look like English") == 1


def test_unusual_english_gets_no_language_warning(caplog):
    parser = headspan.load()
    for text in [
        "cheap red leather boots size nine",
        "Phosphorylated kinases colocalize with the ubiquitinated microtubules.",
        "Jean-Pierre Dupont, Rue de la Paix, Genève",
        "She said « je ne sais quoi » and left the room.",
    ]:
        parser.parse(text)
    assert "does not look like English" not in caplog.text
