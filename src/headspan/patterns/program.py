"""Compiling a pattern's syntax into instructions for the matcher.

A program has no loops. It runs forwards from its first instruction, and returns to the latest open choice when one
fails. Each node of the pattern has a register, and each test or capture of a string has a row in a lookup table.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from headspan.columns import MISSING
from headspan.patterns.regexes import Regex
from headspan.patterns.relations import CHILDREN, HEAD_CHILD, SELF, STEP_DOWN, Relation
from headspan.patterns.syntax import (
    And,
    Condition,
    Description,
    LabelDescription,
    Maybe,
    NodePattern,
    Not,
    Or,
    Related,
    Root,
    SameLabel,
    SameNode,
    Term,
    to_basic_category,
)

RELATE = 0
"""A choice: put each node that is related to `source`, and that passes the test in `row`, into `target`."""
FORK = 1
"""A choice: go on, and afterwards go to `address`, unless a `SATISFY` has been reached for this fork."""
JUMP = 2
"""Go to `address`."""
REJECT = 3
"""Discard all choices since the `FORK` at `address`, that one included, and fail. It ends a negated condition."""
SATISFY = 4
"""End the optional condition of the `FORK` at `address`. If `selector` is 1, its other solutions are discarded."""
CAPTURE = 5
"""Bind the variable `target` to the string that `row` gives for `source`, or fail if it holds another."""
SAME_LABEL = 6
"""Fail unless `row` gives the same string for the nodes in `source` and `target`."""
SAME_NODE = 7
"""Fail unless `source` and `target` hold the same node."""
IS_ROOT = 8
"""Fail unless `source` holds a root, or if `selector` is 1, a node that is none."""
ACCEPT = 9
"""Report a match."""

START_REGISTER = START_ROW = 0

StringFunction = Callable[[str], str | bool | None]
"""A test of a label or word, or what a capture takes from it."""


class Instruction(NamedTuple):
    """An `opcode` from above with its operands. `kind` and `selector` are a `Relation`'s, and `link_row` a chain's."""

    opcode: int
    source: int = MISSING
    target: int = MISSING
    row: int = MISSING
    address: int = MISSING
    kind: int = MISSING
    selector: int = 0
    link_row: int = MISSING


OPCODE, SOURCE, TARGET, ROW, ADDRESS, KIND, SELECTOR, LINK_ROW = range(len(Instruction._fields))


class Program:
    """A compiled pattern.

    Args:
        alternatives: The whole patterns, of which any may match.
        names: The names of the nodes. They get the registers after `START_REGISTER`, in this order.

    Attributes:
        instructions: `[instruction_count, len(Instruction._fields)]`.
        functions: The function behind each row of the lookup table, by row. `START_ROW` has none: it is derived.
        literal_rows: The descriptions that spell their labels out, by row.
        register_count: The number of registers, for nodes and variables.
        uses_heads: Whether any relation follows heads.
        start_rows: For each alternative, the row of its first node's test, or `MISSING` if any label passes.
        word_start_rows: The same for the alternatives whose first node can be a word.
        starts_at_root: Whether only a root can be the first node.
        child_row: The row of a test that a child of every match's first node passes, or `MISSING`.
    """

    def __init__(self, alternatives: Sequence[NodePattern], names: Sequence[str]) -> None:
        self._code: list[Instruction] = []
        self._registers: dict[Hashable, int] = {name: index for index, name in enumerate([None, *names])}
        self._rows: dict[Hashable, int] = {}
        self.functions: dict[int, StringFunction] = {}
        self._compile_condition(Or(tuple(Related(Relation(SELF), pattern) for pattern in alternatives)), START_REGISTER)
        self._emit_instruction(Instruction(ACCEPT))
        self.instructions = np.array(self._code, np.int32)
        self.register_count = len(self._registers)
        self.uses_heads = any(instruction.selector == HEAD_CHILD for instruction in self._code)
        self.literal_rows = {
            row: key
            for key, row in self._rows.items()
            if isinstance(key, LabelDescription) and isinstance(key.text, frozenset)
        }
        self.starts_at_root = all(pattern.description == Root(False) for pattern in alternatives)
        self.start_rows = [self._get_test_row(pattern.description) for pattern in alternatives]
        self.word_start_rows = [
            self._get_test_row(pattern.description)
            for pattern in alternatives
            if not _excludes_words(pattern.condition)
        ]
        child = _find_required_child(alternatives[0].condition) if len(alternatives) == 1 else None
        self.child_row = self._get_test_row(child)

    def create_term_tests(self) -> dict[Term, StringFunction]:
        """Return a function for each term of the pattern, which tests whether a label or word matches it."""
        tests: dict[Term, StringFunction] = {}
        for description, row in self._rows.items():
            match description:
                case LabelDescription(Regex() as expression, negated, basic):
                    test = replace(description, negated=False).create_test() if negated else self.functions[row]
                    tests[Term(f"/{expression.text}/", basic)] = test
                case LabelDescription(frozenset() as names, _, basic):
                    for name in sorted(names):
                        tests[Term(name, basic)] = LabelDescription(frozenset([name]), basic=basic).create_test()
        return tests

    def _compile_condition(self, condition: Condition, source: int) -> None:
        match condition:
            case Related():
                self._compile_related(condition, source)
            case And(parts):
                for part in parts:
                    self._compile_condition(part, source)
            case Or(parts):
                jumps = []
                for part in parts[:-1]:
                    fork = self._emit_instruction(Instruction(FORK))
                    self._compile_condition(part, source)
                    jumps.append(self._emit_instruction(Instruction(JUMP)))
                    self._set_addresses(fork)
                self._compile_condition(parts[-1], source)
                self._set_addresses(*jumps)
            case Not(part) | Maybe(part):
                fork = self._emit_instruction(Instruction(FORK))
                self._compile_condition(part, source)
                opcode = REJECT if isinstance(condition, Not) else SATISFY
                self._emit_instruction(Instruction(opcode, address=fork, selector=isinstance(part, Related)))
                self._set_addresses(fork)

    def _compile_related(self, condition: Related, source: int) -> None:
        pattern, (kind, selector) = condition.target, condition.relation
        description, node = pattern.description, self._get_register(pattern.name or len(self._code))
        row = self._get_test_row(description)
        self._emit_instruction(
            Instruction(RELATE, source, node, row, MISSING, kind, selector, self._get_test_row(condition.link))
        )
        match description:
            case Root(negated):
                self._emit_instruction(Instruction(IS_ROOT, node, selector=negated))
            case SameNode(name):
                self._emit_instruction(Instruction(SAME_NODE, node, self._get_register(name)))
            case SameLabel(name, basic):
                to_key = to_basic_category if basic else str
                self._emit_instruction(
                    Instruction(SAME_LABEL, node, self._get_register(name), self._get_row(to_key, lambda: to_key))
                )
            case LabelDescription(Regex() as expression, False, basic, variables):
                for group, variable in variables:
                    row = self._get_row((expression, group), partial(_create_capture, expression, group, basic))
                    self._emit_instruction(Instruction(CAPTURE, node, self._get_register(f"%{variable}"), row))
        if pattern.condition:
            self._compile_condition(pattern.condition, node)

    def _emit_instruction(self, instruction: Instruction) -> int:
        self._code.append(instruction)
        return len(self._code) - 1

    def _set_addresses(self, *addresses: int) -> None:
        """Make the instructions at `addresses` point to the next one that is emitted."""
        for address in addresses:
            self._code[address] = self._code[address]._replace(address=len(self._code))

    def _get_register(self, key: Hashable) -> int:
        return self._registers.setdefault(key, len(self._registers))

    def _get_test_row(self, description: Description | None) -> int:
        if not isinstance(description, LabelDescription) or description == LabelDescription():
            return MISSING
        return self._get_row(description, description.create_test)

    def _get_row(self, key: Hashable, create_function: Callable[[], StringFunction]) -> int:
        if key not in self._rows:
            self._rows[key] = row = START_ROW + 1 + len(self.functions)
            self.functions[row] = create_function()
        return self._rows[key]


def _create_capture(expression: Regex, group: int, basic: bool) -> StringFunction:
    def capture_group(label: str) -> str | None:
        match = expression.search(to_basic_category(label) if basic else label)
        return None if match is None else match[group]

    return capture_group


def _find_required_child(condition: Condition | None) -> Description | None:
    match condition:
        case Related(relation, target) if relation.kind in (CHILDREN, STEP_DOWN):
            return target.description
        case And(parts):
            return next(filter(None, map(_find_required_child, parts)), None)
    return None


def _excludes_words(condition: Condition | None) -> bool:
    match condition:
        case Related(relation):
            return relation.excludes_words
        case And(parts):
            return any(map(_excludes_words, parts))
        case Or(parts):
            return all(map(_excludes_words, parts))
    return False
