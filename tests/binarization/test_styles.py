import re

import pytest
from hypothesis import given

from headspan import HeadspanError, Tree, binarize, debinarize, heads
from headspan.binarization import INVENTORIES, binarize_by_arcs, inventory
from headspan.trees import clean, compute_governors
from support import enumerate_trees, headed_trees

PUNCTUATION = {".", ",", "-LRB-", '"'}


def parse_shorthand(shorthand):
    """Parse a shorthand such as "(X a b* ,)", in which a star marks the head."""
    tagged = re.sub(r"(?<= )([^ ()*]+)(\*?)", lambda word: f"(T{'-HD' * len(word[2])} {word[1]})", shorthand)
    return next(heads.MarkedHeads().mark([clean(Tree.from_string(tagged.replace("*", "-HD"))).children[0]]))


def format_shorthand(tree):
    return re.sub(r"\(T (\S+?)\)", r"\1", str(tree))


@pytest.mark.parametrize(
    ("flat", "binary"),
    [
        ("(X a* b .)", "(X (@X a b) .)"),  # Qi et al., section 2
        ("(X `` a b*)", "(X `` (@X a b))"),
        ("(NP (NP* the CEO*) , (NP John Smith*))", "(NP (@NP (NP the CEO) ,) (NP John Smith))"),  # C.6
        ("(NP (NP the CEO*) , (NP* John Smith*))", "(NP (@NP (NP the CEO) ,) (NP John Smith))"),
        ("(X a b c* d e)", "(X a (@X b (@X (@X c d) e)))"),
        ("(X `` a* b , '')", "(X (@X (@X `` (@X a b)) ,) '')"),
        ("(X [ a* ])", "(X (@X [ a) ])"),
        ("(X a , '' b* [ `` c)", "(X (@X (@X a ,) '') (@X b (@X [ (@X `` c))))"),
        ("(X , a b*)", "(X , (@X a b))"),  # no neighbour on its side
        ("(X a* b [)", "(X (@X a b) [)"),
        ("(X a b ,* c d)", "(X a (@X (@X (@X b ,) c) d))"),  # the anchor moves to the left on a tie
        ("(X a b c .*)", "(X (@X a (@X b c)) .)"),
        ("(X a (Y ,) b*)", "(X a (@X (Y ,) b))"),  # only a preterminal is punctuation
        ('(X a " b* " c)', '(X a (@X (@X " (@X b ")) c))'),
        ("(X , ; .*)", "(X (@X , ;) .)"),
    ],
)
def test_aware(flat, binary):
    assert format_shorthand(binarize(parse_shorthand(flat))) == binary


@pytest.mark.parametrize(
    ("style", "flat", "binary"),
    [
        ("plain", "(X a b* .)", "(X a (@X b .))"),
        ("plain", "(X a b .*)", "(X a (@X b .))"),
        ("raised", "(S (NP a* ,) (VP* b* (NP c* .)))", "(S (@S (@S (NP a) ,) (VP b (NP c))) .)"),
        ("raised", "(S a (VP* `` b* c) (Y , ;))", "(S (@S (@S a (@S `` (VP b c))) ,) ;)"),
        ("raised", "(S a b ,* c)", "(S a (@S (@S b ,) c))"),
        ("raised", "(S ,* ; .)", "(S (@S , ;) .)"),
    ],
)
def test_the_baselines(style, flat, binary):
    assert format_shorthand(binarize(parse_shorthand(flat), style)) == binary


@pytest.mark.parametrize("style", ["aware", "plain"])
@given(tree=headed_trees(max_leaves=14))
def test_debinarize_inverts_binarize_also_through_a_file(style, tree):
    binary = binarize(tree, style)
    assert max(len(node.children) for node in binary.nodes()) <= 2
    assert debinarize(binary) == debinarize(clean(Tree.from_string(str(binary)))) == tree


@given(headed_trees())
def test_plain_keeps_the_heads(tree):
    assert compute_governors(binarize(tree, "plain")) == compute_governors(debinarize(binarize(tree, "plain")))
    assert compute_governors(binarize(tree, "plain")) == compute_governors(tree)


@given(headed_trees(max_leaves=14))
def test_raised_preserves_the_words_and_the_brackets_except_for_punctuation(tree):
    def without_marks(node, children):
        retained = [child for child in children if child]
        return Tree(node.label, retained) if retained else node if node.word and node.word not in PUNCTUATION else None

    binary = binarize(tree, "raised")
    assert max(len(node.children) for node in binary.nodes()) <= 2
    assert binary.preterminals() == tree.preterminals()
    assert debinarize(binary).fold(without_marks) == tree.fold(without_marks)


def test_at_signs_in_treebank_labels_are_escaped():
    tree = parse_shorthand(r"(@X a* (\@Y b*) (A@B c*))")
    assert format_shorthand(binarize(tree)) == r"(\@X (@@X a (\\@Y b)) (A@B c))"


@pytest.mark.parametrize("style", ["aware", "plain", "raised"])
def test_very_deep_and_very_wide_trees_are_binarized(style):
    deep = flat = Tree("X", [Tree("T", word=word) for word in "a, " * 1500 if word != " "])
    for _ in range(1990):
        deep = Tree("X", [deep])
    for tree in heads.RIGHTMOST.mark([deep, flat]):
        assert debinarize(binarize(tree, style)).leaves() == tree.leaves()


def test_a_tree_without_heads_is_rejected():
    with pytest.raises(HeadspanError, match="no head child"):
        binarize(Tree.from_string("(X (T a) (T b))"))


@pytest.mark.parametrize(
    ("name", "sentence", "sides"),
    [
        ("english", 'T/" T/a T/" T/b T/" T/c T/. T/"', "L-R-L-RR"),
        ("english", "''/\" T/a ``/\" T/b POS/' HYPH/- T/c T/\"", "R-L----R"),
        ("english", 'T/a T/. T/"', "-RR"),
        ("english", "T/-LRB- T/% T/-RCB- T/，", "L-R-"),
        ("german", "T/„ T/a T/“ T/» T/b T/«", "L-RL-R"),
        ("french", "T/« T/a T/»", "L-R"),
        ("dutch", 'T/,, T/a T/"', "L-R"),
        ("chinese", "T/《 T/a T/》 T/、", "L-RR"),
        ("japanese", "T/「 T/a T/」 T/。", "L-RR"),
    ],
)
def test_punctuation_sides(name, sentence, sides):
    leaves = [Tree(tag, word=word) for tag, word in (item.split("/") for item in sentence.split())]
    assert "".join((side or "-")[0].upper() for side in inventory(name).sides(leaves)) == sides


def test_a_custom_inventory(cli, tmp_path):
    assert len([inventory(name) for name in INVENTORIES.names]) == 7
    (tmp_path / "tree").write_text("(X (T a) (T stop) (T b))")
    command = ["binarize", tmp_path / "tree", "--heads", "right", "--inventory", tmp_path / "marks", "--mark-heads"]
    for text, expected in [
        ("right stop", "(TOP (X (@X (T-HD a) (T stop)) (T-HD b)))"),
        ("right stop\nleft stop", "marks, line 2: stop is already listed under right"),
        ("stop right", "marks, line 1: a line of an inventory needs"),
    ]:
        (tmp_path / "marks").write_text(text)
        assert expected in "".join(cli(*command)[1:])


@given(headed_trees(max_leaves=4).filter(lambda tree: len(tree.leaves()) <= 5))
def test_arcs_are_kept_exactly_when_some_lexicalized_tree_has_them_and_the_phrases(tree):
    length = len(tree.leaves())
    derivations = enumerate_trees(length, lexicalized=True)
    compatible = {arcs for spans, arcs in derivations if spans >= set(tree.chains())}
    for arcs in {arcs for _, arcs in derivations}:
        governors = tuple(head - 1 if head else None for head, _ in sorted(arcs, key=lambda arc: arc[1]))
        binary = binarize_by_arcs(tree, governors)
        assert (binary and (debinarize(binary), compute_governors(binary))) == (
            (tree, governors) if arcs in compatible else None
        )


def test_siblings_that_govern_each_other_and_arcs_that_cross():
    assert (
        format_shorthand(binarize_by_arcs(parse_shorthand("(X a b c d)"), (1, 2, None, 2))) == "(X (@X a b) (@X c d))"
    )
    assert binarize_by_arcs(parse_shorthand("(X a b c d)"), (2, 3, None, 2)) is None
    assert binarize_by_arcs(parse_shorthand("(X a b)"), (None, None)) is None
