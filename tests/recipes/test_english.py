import pytest
from hypothesis import given
from hypothesis import strategies as st

from augmentation import TrainingSentence, augment_sentences
from conventions import harmonize_tree
from empty_elements import restore_empty_elements
from head_corrections import correct_heads
from headspan.trees import UD, Tree
from parentheses import pair_parentheses

LEAVES = {"<": "(-LRB- -LRB-)", ">": "(-RRB- -RRB-)", "[": "(-LRB- [)", "]": "(-RRB- ])", ".": "(. .)"}
LEAVES |= {word: f"(NN {word})" for word in "abc"}


def parse_shorthand(text):
    """Parse a tree in which `<` and `>` are round brackets, and lower-case letters are nouns."""
    return Tree.from_string(f"(TOP {text.translate(str.maketrans(LEAVES))})")


def test_harmonize_preserves_markup_and_function_tags_and_converts_brackets():
    tree = Tree.from_string("(TOP (NP-SBJ-XYZ (CODE <b>) (CODE <bracket>) (NN dog) (NFP ?!) (CODE <$$b>)))")
    assert str(harmonize_tree(tree)) == "(TOP (NP-SBJ (CODE <b>) (-LRB- [) (NN dog) (. ?!) (CODE </b>)))"


@pytest.mark.parametrize(
    ("phrase", "head"),
    [
        ("(SQ (S (VB go)) (, ,) (SQ (MD will) (PRP you)))", 0),
        ("(S (VP (VB go)) (, ,) (NP-VOC (NNP Ann)))", 0),
        ("(FRAG (NP (NN rain)) (NP-TMP (NN today)))", 0),
        ("(VP (VBZ is) (PP-LOC-PRD (IN in)))", 1),
        ("(NP ($ $) (CD 5))", 0),
    ],
)
def test_a_tag_question_a_vocative_or_a_time_is_no_head(phrase, head):
    last = Tree.from_string(phrase).with_heads(lambda node: len(node.children) - 1)
    assert correct_heads(last).head_child == head


def test_augmented_sentences_keep_their_words_and_a_tree_of_arcs():
    tree = Tree.from_string("(TOP (S (NP-SBJ (NNS Dogs)) (VP (VBP bark)) (. .)))")
    ud = UD(("NOUN", "VERB", "PUNCT"), (1, None, 1), ("nsubj", "root", "punct"))
    augmented = list(augment_sentences([TrainingSentence(tree, ud)] * 500, seed=0))
    texts = {" ".join(sentence.tree.leaves()): sentence.ud for sentence in augmented}
    assert texts.keys() >= {"Dogs bark .", "DOGS BARK .", "dogs bark", "Dogs bark", "Dogs bark dogs bark"}
    assert texts["Dogs bark dogs bark"].governors == (1, None, 3, 1)
    assert sum(sentence.tree.tags().count("VBP") for sentence in augmented) == 500
    assert all(len(sentence.ud.relations) == len(sentence.tree.leaves()) for sentence in augmented)


def test_labels_and_quotes_become_the_penn_treebanks():
    tree = Tree.from_string('(TOP (TITLE (NP (" ") (PRO$ our) (NN dog) (" ") (CIT (CD 1)))))')
    assert str(harmonize_tree(tree)) == """(TOP (NP (`` ") (PRP$ our) (NN dog) ('' ") (PRN (CD 1))))"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(S (NP (NP a) < (NP b)) > .)", "(S (NP (NP a) (PRN < (NP b) >)) .)"),
        ("(S (NP a <) (NP b) > (VP c))", "(S (NP a) (PRN < (NP b) >) (VP c))"),
        ("(S a (PRN < (NP b)) > c)", "(S a (PRN < (NP b) >) c)"),
        ("(S (NP a [ (NP b)) ] c)", "(S (NP a [ (NP b) ]) c)"),
        ("(S < (NP a) (VP b)) >", "(S < (NP a) (VP b) >)"),
        ("(S a < (S (VP b)) > c)", "(S a (PRN < (S (VP b)) >) c)"),
        ("(S (LST < a) > (VP b))", "(S (LST < a >) (VP b))"),
    ],
)
def test_a_pair_of_brackets_becomes_siblings(text, expected):
    assert pair_parentheses(parse_shorthand(text)) == parse_shorthand(expected)


@pytest.mark.parametrize("text", ["(S (NP a < b) (VP c > a))", "(S (NP a >) (VP < b))", "(S a (PRN < (NP b) >) c)"])
def test_crossing_unmatched_and_paired_brackets_are_unchanged(text):
    assert pair_parentheses(parse_shorthand(text)) == parse_shorthand(text)


def phrase_strategy(parts):
    labels = st.sampled_from(["NP", "PRN", "LST"])
    return st.builds(lambda label, children: f"({label} {' '.join(children)})", labels, st.lists(parts, min_size=1))


@given(phrase_strategy(st.recursive(st.sampled_from("ab<>."), phrase_strategy, max_leaves=4)))
def test_pairing_keeps_the_words_and_their_tags(text):
    assert pair_parentheses(parse_shorthand(text)).preterminals() == parse_shorthand(text).preterminals()


def test_empty_elements_follow_their_phrases_into_a_rewritten_tree():
    gold = "(S (NP-SBJ-1 (NP a) < (NP b)) > (VP c (S (NP-SBJ (-NONE- *-1)) (VP c (NP (-NONE- *))))))"
    plain = parse_shorthand("(S (NP-SBJ (NP a) < (NP b)) > (VP c (S (VP c))))")
    expected = gold.replace("< (NP b)) >", "(PRN < (NP b) >))")
    assert restore_empty_elements(pair_parentheses(plain), parse_shorthand(gold)) == parse_shorthand(expected)


def test_augmented_sentences_keep_their_traces_and_lemmas():
    tree = Tree.from_string("(TOP (S (NP-SBJ-1 (NNS Dogs)) (VP (VBN fed) (NP (-NONE- *T*-1))) (. .)))")
    ud = UD(("NOUN", "VERB", "PUNCT"), (1, None, 1), ("nsubj", "root", "punct"))
    original = TrainingSentence(tree, ud, ("dog", "feed", "."), ("Number=Plur", "", ""))
    augmented = {" ".join(sentence.tree.leaves()): sentence for sentence in augment_sentences([original] * 500, seed=0)}
    assert augmented["dogs fed *T*-1"].features == ("Number=Plur", "")
    joined = augmented["Dogs fed *T*-1 dogs fed *T*-101"]
    assert (joined.lemmas, "NP-SBJ-101" in str(joined.tree)) == (("dog", "feed") * 2, True)
