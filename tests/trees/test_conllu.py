from headspan.trees.conllu import read_dependencies


def test_a_dependency_tree_has_its_tags_and_relations(tmp_path):
    file = tmp_path / "a.conllu"
    file.write_text("1\tIts\t_\tPRON\t_\t_\t2\tnmod:poss\t_\t_\n2\tend\t_\t_\tNN\t_\t0\n")
    [tree] = read_dependencies([str(file)], "utf-8")
    assert tree.ud.upos == ("PRON", None)
    assert tree.tags == [None, "NN"]
    assert tree.ud.relations == ("nmod:poss", "")
