import pickle

import pytest

from headspan import Pattern, Sentence, Tree, heads
from headspan.errors import UsageError
from headspan.patterns import PatternError, RunawayError, regexes
from headspan.patterns.index import Index
from headspan.trees import MAX_DEPTH

MAY_GO = Tree.from_string("(VP (MD may) (VP (VB go)))")


def build_tree_with_confidences():
    of_maps = Tree("PP", [Tree("IN", word="of"), Tree("NNS", word="maps")], confidence=0.4)
    box = Tree("NP", [Tree("NN", word="box")], confidence=0.99)
    return Tree("TOP", [Tree("NP", [box, of_maps], confidence=0.9, functions=("SBJ",))])


def find_matching_words(expression, *words):
    tree = Tree("X", [Tree("X", word=word) for word in words])
    return [match.node.label for match in Pattern(f"/{expression}/ !< __").matches(tree)]


def test_penn_trees_get_collins_heads_unless_others_are_requested():
    pattern, marked_tree = Pattern("_ROOT_ <# __=head"), MAY_GO.with_heads(lambda phrase: len(phrase.children) - 1)
    assert pattern.matches(MAY_GO)[0]["head"].label == "MD"
    assert pattern.matches(marked_tree)[0]["head"].label == "MD"
    assert pattern.matches(marked_tree, heads="stored")[0]["head"].label == "VP"
    assert pattern.matches(MAY_GO, heads=heads.rules("negra"))[0]["head"].label == "VP"
    with pytest.raises(UsageError, match="no stored heads"):
        pattern.matches(MAY_GO, heads="stored")


def test_other_trees_use_their_stored_heads_or_need_a_finder():
    pattern, tree = Pattern("S <# __=head"), Tree.from_string("(S (PPER Er) (VVFIN kam))")
    assert pattern.matches(tree.with_heads(lambda phrase: 0))[0]["head"].label == "PPER"
    assert pattern.matches(tree, heads=heads.RIGHTMOST)[0]["head"].label == "VVFIN"
    with pytest.raises(UsageError, match="--heads"):
        pattern.matches(tree)


def test_a_matchs_confidence_is_that_of_its_least_certain_phrase():
    pattern = Pattern("NP < PP|NP")
    assert [match.confidence for match in pattern.matches(build_tree_with_confidences())] == [0.9, 0.4]
    assert [match.confidence for match in pattern.matches(build_tree_with_confidences(), min_confidence=0.5)] == [0.9]


def test_a_distinct_match_is_the_first_that_is_certain_enough():
    [match] = Pattern("NP [< PP=x | < NP=x]", distinct=True).matches(build_tree_with_confidences(), min_confidence=0.5)
    assert match["x"].words == ["box"]


def test_a_sentence_gives_its_constituents_and_tokens():
    sentence = Sentence.from_tree(build_tree_with_confidences())
    [match] = sentence.search("PP < (NNS=tag < __=word) > (NP=outer > __=top)")
    assert match.node is sentence.constituents[2]
    assert match["outer"] is sentence.constituents[0]
    assert match["tag"] is match["word"] is sentence.tokens[2]
    assert match["top"] is sentence
    assert sentence.text[match.start_char : match.end_char] == match.text == "of maps"
    assert match.confidence == 0.4


def test_a_sentence_shows_function_tags_only_when_asked():
    sentence = Sentence.from_tree(build_tree_with_confidences())
    assert sentence.search("NP-SBJ") == []
    assert sentence.search("NP-SBJ", keep_function_tags=True)[0].node is sentence.constituents[0]


def test_a_failed_sentence_does_not_pass_for_one_without_matches():
    assert Sentence(()).search("NP") == []
    with pytest.raises(UsageError, match="too long"):
        Sentence(("a",), error="too long").search("NP")


@pytest.mark.parametrize(
    ("text", "position", "message"),
    [
        ("", 0, "the pattern ends"),
        ("NP VP", 3, "expected a relation"),
        ("NP < (DT", 5, "never closed"),
        ("NP < DT)", 7, "found ')'"),
        ("NP < (DT | NN)", 9, "without spaces"),
        ("CD < 40", 5, "/^40$/"),
        ("CD << 40", 6, "needs a regular expression"),
        ("NP=noun < ~nuon", 11, "did you mean 'noun'"),
        ("/a/#1%x", 4, "no group 1"),
        ("NP#1%x", 2, "only a regular expression"),
        ("NP <... { DT; NN }", 14, "a space before it"),
        ("VP <+ VB", 6, "<+(VP)"),
        ("/(a{9999}){9999}/", 0, "repeats"),
        ("NP" + " < /a{9999}/" * 9, 53, "repeats"),
        ("/" + r"\b" * 2000 + "/", 0, "too large"),
        ("(" * 60 + "NP" + ")" * 60, 50, "nested"),
        ("NP " + "!" * 5000 + "< DT", 53, "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_points_at_its_position(text, position, message):
    with pytest.raises(PatternError) as error:
        Pattern(text)
    assert error.value.position == position
    assert message in str(error.value)


@pytest.mark.parametrize("text", ["NP !!< DT", "NP=a << !~a", "NP < DT|< NN"])
def test_a_tregex_oddity_that_changes_the_meaning_gets_a_warning(text, caplog):
    Pattern(text)
    assert "as in Tregex" in caplog.text


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (r"^\w+$", ["a", "e"]),
        (r"(?U)^\w+$", ["a", "e", "café"]),
        (r"^\p{L}+$", ["a", "e", "café"]),
        (r"^\p{Punct}$", ["$"]),
        (r"^[\W]$", ["$"]),
        (r"^[a-z&&[^e]]$", ["a"]),
        (r"\Q.+\E", ["a.+a"]),
        (r"(?<x>a).*\k<x>", ["a.+a"]),
    ],
)
def test_regular_expressions_are_javas(expression, expected):
    assert find_matching_words(expression, "a", "e", "café", "$", "a.+a") == expected


def test_a_runaway_regular_expression_is_stopped(monkeypatch):
    monkeypatch.setattr(regexes, "TIMEOUT_SECONDS", 0.02)
    with pytest.raises(RunawayError, match="regular expression"):
        find_matching_words("^(a|aa)+$", "a" * 80 + "!")


def test_runaway_relations_are_stopped():
    with pytest.raises(RunawayError, match="steps"):
        Pattern("__ " + ": __ " * 20 + "<< nothing").matches(MAY_GO)


def test_a_long_row_of_conditions_is_no_deep_stack():
    assert len(Pattern("VP " + "< MD " * 3000).matches(MAY_GO)) == 1


@pytest.mark.parametrize("text", ["S << x", "S <<# x", "x >> S", "S <<: x", "S <+(NP) NN", "S <<< x"])
def test_the_deepest_tree(text):
    tree = Tree.from_string("(S " + "(NP " * (MAX_DEPTH - 2) + "(NN x)" + ")" * (MAX_DEPTH - 1))
    assert len(Pattern(text).matches(tree)) == 1


@pytest.mark.parametrize(("text", "count"), [("*", 2), ("@*T*", 1), ("!* !< __", 2), ("é", 1)])
def test_a_literal_finds_words_with_and_without_escapes(text, count):
    assert len(Pattern(text).matches(Tree.from_string(r"(X (A *) (A \*) (A *T*-1) (A é))"))) == count


def test_a_number_may_have_thousands_of_leading_zeros():
    assert len(Pattern(f"VP <{'0' * 5000}1 /(M)D/#{'0' * 5000}1%x").matches(MAY_GO)) == 1


def test_a_regular_expression_may_list_thousands_of_words():
    assert find_matching_words(f"^(?i:{'|'.join(f'word{n}' for n in range(3000))})$", "Word7", "word") == ["Word7"]


def test_an_index_of_no_trees():
    assert list(Index([]).search("NP < PP")) == []


def test_a_pattern_can_go_to_another_process():
    assert repr(pickle.loads(pickle.dumps(Pattern("@NP <+(NP) /^N/", distinct=True)))) == (
        "Pattern('@NP <+(NP) /^N/', distinct=True)"
    )


@pytest.mark.parametrize(("word", "label"), [("-LRB-", r"\("), (r"1\/2", r"1\/2"), (r"\*", r"\*")])
def test_a_word_is_seen_without_its_escapes_and_a_tag_with_them(word, label):
    assert len(Pattern(f"-LRB- < /^{label}$/").matches(Tree("X", [Tree("-LRB-", word=word)]))) == 1
