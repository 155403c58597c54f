import re

from headspan import Tree, drawing, read_corpus
from support import EXAMPLES

CHAIN = Tree.from_string("(S (W-1 (A who)) (N-2 (-NONE- *T*-1)) (V was) (N (-NONE- *-2)) (N (-NONE- *-1)))")


def test_text_has_an_arrow_from_each_antecedent_to_its_trace():
    assert drawing.draw(CHAIN).splitlines()[-4:] == [
        "who  *T*-1   was   *-2     *-1",
        " │     ▲│           ▲       ▲",
        " ├─────┘└───────────┘       │",
        " └──────────────────────────┘",
    ]


def test_svg_arrows_end_under_their_traces_and_inside_the_picture():
    svg = drawing.draw(CHAIN, "svg")
    words = {word: int(x) for x, word in re.findall(r'<text x="(\d+)" y="\d+">([^<]+)</text>', svg)}
    arrows = [tuple(map(int, numbers)) for numbers in re.findall(r'd="M(\d+),(\d+) v(\d+) H(\d+)', svg)]
    assert sorted(target for *_, target in arrows) == [words["*T*-1"], words["*-2"], words["*-1"]]
    assert [source for source, *_ in arrows].count(words["who"]) == 2
    offset, height = (int(re.search(pattern, svg)[1]) for pattern in (r"translate\(\d+ (\d+)", r'height="(\d+)"'))
    assert max(offset + top + depth for _, top, depth, _ in arrows) < height


def test_latex_draws_between_named_nodes():
    latex = drawing.draw(CHAIN, "latex")
    links = re.findall(r"\\draw\[->\] \((\w+) \|- (\w+)\.south", latex)
    assert links == [("filler1", "gap4"), ("filler3", "gap7"), ("filler1", "gap9")]
    assert sorted(re.findall(r"name=(\w+)", latex)) == sorted({name for link in links for name in link})


def test_a_treebank_is_drawn_with_traces_only_on_request(cli):
    file = EXAMPLES / "traces.mrg"
    assert cli("draw", file, "--traces").out.count("▲") == 6
    assert not re.search("▲|NONE", cli("draw", file).out)
    sentence = read_corpus(file)[0]
    assert ("▲" in sentence.draw(traces=True), "▲" in sentence.draw()) == (True, False)
