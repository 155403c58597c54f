"""A pattern that names something which the corpus lacks gets one warning, by every route."""

import nltk
import pytest

from headspan import Corpus, Pattern, Sentence, Tree
from headspan.errors import UsageError
from headspan.patterns import coverage, named_patterns
from headspan.patterns.index import Index
from headspan.search import count_in_documents

KETTLE = "(TOP (S (NP (DT The) (NN kettle)) (VP (VBD boiled)) (. .)))"
ALIGNED = "(ROOT (S (NP (DT The/1.1) (NN gate/1.2)) (VP (VBD was/1.3) (VP (VBN painted/1.4.1))) (. ./1.4.2)))"


@pytest.fixture(params=["search", "tregex", "Corpus", "count_matches", "documents", "Index", "Sentence", "Tree"])
def list_warnings(request, cli, caplog, tmp_path):
    def run_search(text, brackets=KETTLE):
        (file := tmp_path / "trees.mrg").write_text(brackets)
        pattern, tree = Pattern(text), Tree.from_string(brackets)
        {
            "search": lambda: cli("search", text, file),
            "tregex": lambda: cli("tregex", "-C", text, file),
            "Corpus": lambda: Corpus.from_trees([tree]).search(text),
            "count_matches": lambda: Corpus.from_trees([tree]).count_matches(text),
            "documents": lambda: count_in_documents(text, Corpus.from_trees([tree])),
            "Index": lambda: Index([tree]).search(text),
            "Sentence": lambda: Sentence.from_tree(tree).search(pattern),
            "Tree": lambda: pattern.matches(tree),
        }[request.param]()
        return caplog.messages

    return run_search


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("S > ROOT", "the root is TOP"),
        ("NP < (DT $+ *)", "__ stands for any node"),
        ('"the"', "write the without them"),
        ("dative", "'double-object'"),
        ("iobj", "dependency relation"),
        ("DT < the", "did you mean 'The'"),
        ("NN < kettel", "did you mean 'kettle'"),
        ("VP < VB*", "/^VB/"),
        ("NP < NN|NNN", "'NNN' (did you mean 'NN'?)"),
        ("NP !< dt", "did you mean 'DT'"),
        ("S <+(VPP) VBD", "'VPP'"),
        ("NN < /^pot$/", "matches /^pot$/"),
        ("np < dt", "'NP'?), 'dt'"),
    ],
)
def test_a_missing_name_gets_one_warning(list_warnings, pattern, hint):
    [message] = list_warnings(pattern)
    assert hint in message


@pytest.mark.parametrize("pattern", ["@NP < (NN < kettle)", "VP < DT", "!/^k/ < __", "_ROOT_ < NP"])
def test_names_that_the_corpus_has_get_no_warning(list_warnings, pattern):
    assert list_warnings(pattern) == []


def test_suffixes_of_words_are_named(list_warnings):
    assert "suffixes, as in 'The/1.1'" in list_warnings("VBD < was", ALIGNED)[0]


def test_a_bundled_pattern_warns_only_of_suffixes(cli, tmp_path):
    (tmp_path / "aligned.penn").write_text(ALIGNED)
    (tmp_path / "kettle.mrg").write_text(KETTLE)
    assert "have suffixes" in cli("search", "passive", tmp_path / "aligned.penn").err
    assert cli("search", "passive", tmp_path / "kettle.mrg").err == ""


@pytest.mark.parametrize("command", [["search", "--count"], ["search", "--by", "file"], ["tregex", "-C"]])
def test_all_files_are_one_corpus(cli, tmp_path, command):
    for name, word in ("a", "kettle"), ("b", "pot"), ("c", "urn"):
        (tmp_path / f"{name}.mrg").write_text(KETTLE.replace("kettle", word))
    assert cli(*command, "kettle|pot", tmp_path).err == ""
    assert cli(*command, "pot|urns", tmp_path).err.count("'urns' (did you mean 'urn'?)") == 1


def test_a_search_that_stops_early_says_nothing_of_the_rest(cli, tmp_path):
    (tmp_path / "a.mrg").write_text(KETTLE)
    (tmp_path / "b.mrg").write_text(KETTLE.replace("kettle", "pot"))
    assert cli("search", "kettle|pot", tmp_path, "--limit", 1).err == ""


def test_a_slice_lacks_the_words_of_other_sentences(caplog):
    corpus = Corpus.from_trees(map(Tree.from_string, [KETTLE, KETTLE.replace("kettle", "pot")]))
    assert corpus[:1].count_matches("pot") == 0
    assert "'pot'" in caplog.text


def test_a_loop_over_trees_warns_once_and_not_of_valid_labels(caplog):
    trees = [Tree.from_string(KETTLE.replace("kettle", word)) for word in ("kettle", "pot", "urn")]
    for pattern in map(Pattern, ["NP < PP|SBAR", "/^WH/", "kettle", "NN < ketle"]):
        for tree in trees:
            pattern.matches(tree)
    assert caplog.messages == ["this tree has no label or word 'ketle' (did you mean 'kettle'?)"]


def test_tregex_explains_labels_with_function_tags(cli, tmp_path):
    (tmp_path / "a.mrg").write_text(KETTLE.replace("NP", "NP-SBJ"))
    assert "write @NP to match NP-SBJ" in cli("tregex", "-C", "NP", tmp_path / "a.mrg").err


def test_each_synonym_names_a_bundled_pattern():
    assert set(coverage._PATTERNS_BY_SYNONYM.values()) <= set(named_patterns())


@pytest.mark.parametrize(("pattern", "excerpt", "column"), [("NP < (", "NP < (", 6), ("猫\n  )", "猫   )", 5)])
def test_a_caret_stands_under_a_syntax_error(cli, pattern, excerpt, column):
    lines = cli("search", pattern, "--text", "Hi").err.splitlines()
    assert lines[1:] == [f"  {excerpt}", f"  {' ' * column}^"]


def test_lowercase_is_refused_without_by(cli):
    status, _, err = cli("search", "NP", "--text", "Hi", "--lowercase")
    assert status == 1
    assert "without --by" in err


def test_nltk_trees_are_searched():
    tree = nltk.Tree.fromstring(KETTLE)
    assert Pattern("NP").matches(tree)[0].node.words == ["The", "kettle"]
    assert len(list(Index([tree, tree]).search("NP"))) == 2
    assert Corpus.from_trees([tree, None]).count_matches("NP") == 1
    with pytest.raises(UsageError, match="got a Sentence; use its own search"):
        Pattern("NP").matches(Sentence(()))


@pytest.mark.parametrize(
    ("word", "stored_word", "form"),
    [("Jos\xe9", "Jose\u0301", "NFD"), ("\xc9va", "E\u0301va", "NFD"), ("E\u0301va", "\xc9va", "NFC")],
)
def test_a_difference_in_unicode_normalization_is_named(caplog, word, stored_word, form):
    Corpus.from_trees([Tree.from_string(f"(NP (NNP {stored_word}))")]).count_matches(f"NNP < {word}")
    assert "Unicode normalization" in caplog.text
    assert f"({form}), as {stored_word!a}" in caplog.text
