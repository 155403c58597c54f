import pytest

from headspan import Sentence, Tree
from headspan.errors import FileError
from headspan.patterns import named_patterns


@pytest.mark.parametrize("named", named_patterns().values(), ids=lambda named: named.name)
def test_each_has_examples_that_hold(named):
    assert named.description
    assert {bool(named.pattern.matches(Tree.from_string(tree))) for tree in named.matches} == {True}
    assert {bool(named.pattern.matches(Tree.from_string(tree))) for tree in named.misses} == {False}


def test_a_sentence_takes_a_name_and_shows_that_pattern_its_function_tags():
    today = Tree("NP", [Tree("NN", word="today")], functions=("TMP",))
    verb_phrase = Tree("VP", [Tree("VB", word="Sell"), Tree.from_string("(NP (PRP it))"), today])
    assert [match.text for match in Sentence.from_tree(verb_phrase).search("object")] == ["it"]


def test_a_users_file_adds_patterns_and_may_use_the_abbreviations(tmp_path):
    (tmp_path / "mine.toml").write_text("[copula]\npattern = '{verb} < {be}'\nmatches = ['(VBZ is)']\n")
    patterns = named_patterns(tmp_path / "mine.toml")
    assert len(patterns["copula"].pattern.matches(Tree.from_string("(VBD was)"))) == 1
    assert "passive" in patterns


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("pattern = 'NP <'", "at character 5"),
        ("pattern = 'NP'\nmatches = ['(NN dog)']", "misses its example"),
        ("pattern = 'NN'\nmisses = ['(NN dog)']", "matches its example"),
        ("pattern = 'NN'\nmisses = '(NN dog)'", "a list of trees"),
        ("pattern = '{bee}'", "did you mean 'be'"),
        ("patern = 'NP'", "did you mean 'pattern'"),
        ("description = 'x'", "no pattern"),
    ],
)
def test_an_invalid_file_is_refused_with_its_line(tmp_path, entry, message):
    (tmp_path / "mine.toml").write_text(f"# mine\n[odd]\n{entry}\n")
    with pytest.raises(FileError, match=message) as error:
        named_patterns(tmp_path / "mine.toml")
    assert error.value.line == 2


def conjoin(label, *conjuncts):
    return f"({label} {' (CC and) '.join(conjuncts)})"


CLAUSE, NOUN = "(S (NP (PRP he)) (VP (VBD left)))", "(NP (DT the) (NN boat))"
SOLD, SOLD_IT, SINKING = "(VP (VBN sold))", "(VP (VBN sold) (NP (PRP it)))", "(VP (VBG sinking))"
THAT, BARE, BECAUSE = f"(SBAR (IN that) {CLAUSE})", f"(SBAR {CLAUSE})", f"(SBAR (IN because) {CLAUSE})"
WHO, WHETHER = "(SBAR (WHNP (WP who)) (S (VP (VBD won))))", f"(SBAR (IN if) {CLAUSE})"
WH_QUESTION, YES_NO = "(SBARQ (WHNP (WP Who)) (SQ (VP (VBD won))))", "(SQ (VBD did) (NP (PRP it)) (VP (VB rain)))"
THERE, WHAT = f"(S (NP (EX There)) (VP (VBZ is) {NOUN}))", f"(SBAR (WHNP (WP What)) {CLAUSE})"
GAVE, PUT_UP, TO_GO = f"(VP (VBD gave) {NOUN} {NOUN})", "(VP (VBD put) (PRT (RP up)))", "(VP (TO to) (VP (VB go)))"
COORDINATIONS = [
    ("passive", f"(VP (VBD was) {conjoin('VP', SOLD, conjoin('VP', SOLD, SOLD))})", 3),
    ("passive", f"(VP (VBZ 's) {conjoin('VP', SOLD_IT, SOLD_IT)})", 0),
    ("perfect", f"(VP (VBZ 's) {conjoin('VP', SOLD_IT, SOLD_IT)})", 2),
    ("perfect", f"(VP (VBZ has) {conjoin('VP', SOLD, conjoin('VP', SOLD, SOLD))})", 3),
    ("progressive", f"(VP (VBZ is) {conjoin('VP', SINKING, conjoin('VP', SINKING, SINKING))})", 3),
    ("relative-clause", f"(NP {NOUN} {conjoin('SBAR', WHO, BARE)})", 2),
    ("reduced-relative", f"(NP {NOUN} {conjoin('VP', SOLD, SINKING)})", 2),
    ("cleft", f"(S (NP (PRP It)) (VP (VBD was) {NOUN} {conjoin('SBAR', WHO, WHO)}))", 1),
    ("pseudo-cleft", f"(S {conjoin('SBAR', WHAT, WHAT)} {conjoin('VP', *[f'(VP (VBZ is) {NOUN})'] * 2)})", 1),
    ("existential", conjoin("S", THERE, THERE), 2),
    ("question", conjoin("SBARQ", WH_QUESTION, WH_QUESTION, YES_NO), 3),
    ("wh-question", conjoin("SBARQ", WH_QUESTION, WH_QUESTION, YES_NO), 2),
    ("yes-no-question", conjoin("SBARQ", WH_QUESTION, YES_NO), 1),
    ("yes-no-question", conjoin("SQ", YES_NO, YES_NO), 2),
    ("imperative", f"(TOP {conjoin('S', *['(S (VP (VB wait)))'] * 2)})", 2),
    ("coordination", conjoin("NP", NOUN, conjoin("NP", NOUN, NOUN)), 2),
    ("subject", f"(S {conjoin('NP', NOUN, NOUN)} {conjoin('VP', GAVE, GAVE)})", 1),
    ("object", conjoin("VP", SOLD_IT, SOLD_IT), 2),
    ("object", f"(VP (VP (VBD bought)) (CC and) (VP (VBD sold)) {NOUN})", 1),
    ("double-object", conjoin("VP", GAVE, GAVE), 2),
    ("complement-clause", f"(VP (VBD said) {conjoin('SBAR', BARE, THAT)})", 2),
    ("adverbial-clause", f"(VP (VBD left) {conjoin('SBAR', BECAUSE, BECAUSE)})", 2),
    ("adverbial-clause", f"(VP (VBD asked) {conjoin('SBAR', WHETHER, WHETHER)})", 0),
    ("infinitive", conjoin("VP", TO_GO, TO_GO), 2),
    ("phrasal-verb", conjoin("VP", PUT_UP, PUT_UP), 2),
    ("apposition", conjoin("NP", *[f"(NP {NOUN} (, ,) {conjoin('NP', NOUN, NOUN)} (, ,))"] * 2), 2),
]


@pytest.mark.parametrize(("name", "tree", "count"), COORDINATIONS, ids=[name for name, _, _ in COORDINATIONS])
def test_each_conjunct_is_counted(name, tree, count):
    assert len(named_patterns()[name].pattern.matches(Tree.from_string(tree))) == count


def test_every_pattern_is_tried_under_coordination():
    assert {name for name, _, _ in COORDINATIONS} == set(named_patterns())


@pytest.mark.usefixtures("scripted_default_model")
def test_conjoined_complement_clauses_in_a_parse(cli):
    text = "She said that he left and that he took the car."
    assert cli("search", "complement-clause", "--text", text, "--count").out == "2\n"
