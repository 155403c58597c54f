"""The matcher against one that tries every node for every relation, with a node as its path from the root."""

import random
import re
from collections import Counter

import pytest

from headspan import Pattern, Tree
from headspan.patterns.index import Index

DESCRIPTIONS = {
    "A": "^A$",
    "B|x": "^(B|x)$",
    "@A": "^A(-F)?$",
    "!@A|B": "^[^AB]",
    "/[Ty]/": "[Ty]",
    "!/F/": "^[^F]*$",
    "__": "",
}


def generate_tree(rng, depth=0):
    if depth == 3 or (depth and rng.random() < 0.35):
        return Tree(rng.choice(["T", "A"]), word=rng.choice("xy"))
    children = [generate_tree(rng, depth + 1) for _ in range(rng.randint(1, 3))]
    return Tree(rng.choice(["A", "A-F", "B"]), children, head_child=rng.randrange(len(children)))


class NaiveMatcher:
    def __init__(self, tree):
        self.labels, self.sizes, self.heads = {}, {}, {}
        self.add_subtree(tree, ())
        self.words = [path for path in self.labels if not self.sizes[path]]

    def add_subtree(self, tree, path):
        self.labels[path], self.sizes[path], self.heads[path] = (
            tree.label,
            len(tree.children) or 1,
            tree.head_child or 0,
        )
        for index, child in enumerate(tree.children):
            self.add_subtree(child, (*path, index))
        if tree.word:
            self.labels[*path, 0], self.sizes[*path, 0] = tree.word, 0

    def list_word_indices(self, path):
        return [index for index, word in enumerate(self.words) if word[: len(path)] == path]

    def is_below(self, a, b, step=lambda parent, index: True):
        return len(b) > len(a) and b[: len(a)] == a and all(step(b[:i], b[i]) for i in range(len(a), len(b)))

    def is_related(self, relation, a, b):
        steps = {
            "": lambda parent, index: True,
            ",": lambda parent, index: index == 0,
            "-": lambda parent, index: index == self.sizes[parent] - 1,
            ":": lambda parent, index: self.sizes[parent] == 1,
            "#": lambda parent, index: index == self.heads[parent],
            "2": lambda parent, index: index == 1,
            "-2": lambda parent, index: index == self.sizes[parent] - 2,
            "+(@A)": lambda parent, index: parent == a or self.labels[parent][0] == "A",
        }
        if relation[0] == ">":
            return self.is_related(relation.replace(">", "<"), b, a)
        if relation[0] == ",":
            return self.is_related(relation.replace(",", "."), b, a)
        if match := re.fullmatch(r"(<<?)([,:#-]?2?|\+\(@A\))", relation):
            is_near = match[1] == "<<" or "+" in relation or len(b) == len(a) + 1
            return is_near and self.is_below(a, b, steps[match[2]])
        if relation[0] == "$":
            gap = b[-1] - a[-1] if a and b and a[:-1] == b[:-1] else 0
            return {"$": gap != 0, "$+": gap == 1, "$-": gap == -1, "$++": gap > 0, "$--": gap < 0}[relation]
        first, second = self.list_word_indices(a), self.list_word_indices(b)
        return {
            ".": second[0] == first[-1] + 1,
            "..": second[0] > first[-1],
            ".+(T)": second[0] in self.iterate_indices_after_tags(first[-1] + 1),
            "<<<": b in self.words and self.is_below(a, b),
            "<<<-1": b == self.words[first[-1]],
            "==": a == b,
            "<=": a in (b, b[:-1]),
            ":": True,
        }[relation]

    def iterate_indices_after_tags(self, index):
        yield index
        while index < len(self.words) and self.labels[self.words[index][:-1]] == "T":
            yield (index := index + 1)

    def solve_node(self, pattern, path, names):
        description, name, condition = pattern
        if description[0] == "=":
            is_match = names.get(description[1:]) == path
        elif description[0] == "~":
            is_match = self.labels.get(names.get(description[1:])) == self.labels[path]
        else:
            is_match = re.search(DESCRIPTIONS[description], self.labels[path])
        names = names | {name: path} if name else names
        return [] if not is_match else self.solve_condition(condition, path, names) if condition else [names]

    def solve_condition(self, condition, path, names):
        match condition:
            case "&", first, second:
                return [
                    solution
                    for before in self.solve_condition(first, path, names)
                    for solution in self.solve_condition(second, path, before)
                ]
            case "|", first, second:
                return self.solve_condition(first, path, names) + self.solve_condition(second, path, names)
            case "!", part:
                return [] if self.solve_condition(part, path, names) else [names]
            case "?", part:
                return (self.solve_condition(part, path, names) or [names])[: None if part[0] in "&|" else 1]
            case relation, target:
                related = [other for other in self.labels if self.is_related(relation, path, other)]
                return [solution for other in related for solution in self.solve_node(target, other, names)]


IN_PREORDER = ["<", "<<", "$", "$--", ".", "..", ":"]
RELATIONS = [
    *IN_PREORDER,
    *(arrow + edge for arrow in ("<", ">", "<<", ">>") for edge in ("", ",", "-", ":", "#")),
    *("<2", ">2", "<-2", ">-2", "<+(@A)", ">+(@A)", ".+(T)", "<<<", "<<<-1", "$+", "$-", "$++", ",", ",,", "==", "<="),
]


def generate_node_pattern(rng, depth, names, can_name=True):
    """A pattern's text and its parts."""
    description = rng.choice("=~") + rng.choice(names) if names and rng.random() < 0.2 else rng.choice([*DESCRIPTIONS])
    name = f"n{len(names)}" if can_name and description[0] != "=" and rng.random() < 0.5 else None
    names += [name] if name else []
    text, condition = generate_condition(rng, depth - 1, names, can_name) if depth > 0 else ("", None)
    return f"({description}{f'={name}' if name else ''} {text})", (description, name, condition)


def generate_condition(rng, depth, names, can_name, kinds="rrr&|!?", relations=RELATIONS):
    kind = rng.choice(kinds)
    if kind == "r":
        relation, (text, target) = rng.choice(relations), generate_node_pattern(rng, depth, names, can_name)
        return f"{relation} {text}", (relation, target)
    if kind in "!?":
        inner = "rr&|", IN_PREORDER if kind == "?" else RELATIONS
        text, part = generate_condition(rng, 0, names, can_name and kind == "?", *inner)
        return f"{kind}[{text}]", (kind, part)
    first, first_part = generate_condition(rng, depth - 1, names, can_name, "rr!?")
    second, second_part = generate_condition(
        rng, depth - 1, names if kind == "&" else [], can_name and kind == "&", "r!"
    )
    return f"[{first} {kind} {second}]", (kind, first_part, second_part)


@pytest.mark.parametrize("seed", range(8))
def test_the_matcher_equals_a_naive_one(seed, kernel_mode):
    rng, matching_pattern_count = random.Random(seed), 0
    for _ in range(60):
        tree, (text, parts) = generate_tree(rng), generate_node_pattern(rng, rng.randint(1, 2), [])
        naive, matches = NaiveMatcher(tree), Pattern(text).matches(tree, heads="stored")
        paths = [*naive.labels]
        expected = Counter(
            (path, *sorted(solution.items())) for path in paths for solution in naive.solve_node(parts, path, {})
        )
        actual = Counter(
            (paths[match.node.number], *sorted((name, paths[node.number]) for name, node in match.named.items()))
            for match in matches
        )
        assert actual == expected, f"{text} in {tree}"
        indexed = [match.node.number for _, match in Index([tree, tree]).search(text, heads="stored")]
        assert indexed == 2 * [match.node.number for match in matches], f"{text} in {tree}"
        matching_pattern_count += bool(matches)
    assert matching_pattern_count > 15
