from headspan.trees import Tree
from headspan.trees.conllu import read_dependencies
from prepare_language import _split_multiwords
from sequoia_ud import map_ud

TREE = "(SENT (VN (V Partez)) (PP (P en_cas_de) (NP (NC panne) (PP (P+D du) (NP (NC bac))))))"
WORDS = [
    ("Partez", "VERB", 0, "root"),
    ("en", "ADP", 3, "case"),
    ("cas", "NOUN", 1, "obl:mod"),
    ("de", "ADP", 5, "case"),
    ("panne", "NOUN", 3, "nmod"),
    ("de", "ADP", 8, "case"),
    ("le", "DET", 8, "det"),
    ("bac", "NOUN", 5, "nmod"),
]


def test_ud_is_mapped_onto_the_tokens_of_the_tree(tmp_path):
    lines = [
        f"{word_id}\t{word}\t_\t{upos}\t_\t_\t{head}\t{label}\t_\t_"
        for word_id, (word, upos, head, label) in enumerate(WORDS, 1)
    ]
    lines.insert(5, "6-7\tdu" + "\t_" * 8)
    (file := tmp_path / "one.conllu").write_text("\n".join(lines) + "\n\n")
    ud = map_ud(Tree.from_string(TREE), next(iter(read_dependencies([str(file)], "utf-8"))))
    assert ud.upos == ("VERB", "ADP", "NOUN", "ADP", "NOUN")
    assert ud.governors == (None, 2, 0, 4, 2)
    assert ud.relations == ("root", "case", "obl:mod", "case", "nmod")


def test_multiword_split_preserves_heads():
    tree = Tree("NP", [Tree("DET", word="d'_autres"), Tree("NC", word="bacs")], head_child=1)
    split = _split_multiwords(tree)
    assert str(split) == "(NP (DET d') (DET autres) (NC bacs))"
    assert split.head_child == 2
