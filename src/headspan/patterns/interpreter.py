"""The matcher's kernel: a backtracking interpreter of the instructions in `program`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, FloatArray, Int32Array
from headspan.kernels import kernel_helper, lazy_kernel
from headspan.patterns.program import (
    ACCEPT,
    ADDRESS,
    CAPTURE,
    FORK,
    IS_ROOT,
    JUMP,
    KIND,
    LINK_ROW,
    OPCODE,
    REJECT,
    RELATE,
    ROW,
    SAME_LABEL,
    SAME_NODE,
    SATISFY,
    SELECTOR,
    SOURCE,
    START_REGISTER,
    START_ROW,
    TARGET,
)
from headspan.patterns.relations import CHAIN_DOWN, get_first_link, get_next_link, list_candidates
from headspan.patterns.search_space import NodeArrays

# An entry of the lookup table. Each value above `NO_VALUE` is a passed test, or stands for one captured string.
UNKNOWN, REQUESTED, NO_VALUE = range(3)

# What a sentence has in place of a count of matches, if its search did not finish.
DEFERRED, RUNAWAY = -1, -2

BASE_STEPS, STEPS_PER_NODE = 1_000_000, 4000
"""The limit of a tree's search. A step is one candidate for one relation."""

REQUEST_COUNT, MISS_COUNT = range(2)

_STEPS_PER_MATCH = 2
_FAIL = -1
_KEEP_CHOICES, _DISCARD_ALL = -1, -2


class LookupTable(NamedTuple):
    """The results of a program's string functions, which Python computes only for the strings that the kernel asks for.

    Attributes:
        values: `[function_count, string_count]`.
        requests: `[values.size]`. The flat indices of the entries that are `REQUESTED`.
        counters: At `REQUEST_COUNT` the number of requests, and at `MISS_COUNT` the number of lookups without a result.
    """

    values: Int32Array
    requests: NDArray[np.int64]
    counters: NDArray[np.int64]


class Workspace(NamedTuple):
    """The interpreter's memory.

    Attributes:
        registers: `[register_count]`. Each node or variable that is bound, and else `MISSING`.
        choices: `[instruction_count]`. The stack of the addresses of the open choices.
        cursors: `[instruction_count]`. By address, a `RELATE`'s next candidate, or 1 for a satisfied `FORK`.
        tops: `[instruction_count + 1]`. For each depth of `choices`, how much of `candidates` is in use.
        candidates: The stack of the open choices' candidate nodes.
        links: `[2 * max_tree_size + 2]`. The stack of a chain's depth-first search.
        is_visited: `[max_tree_size]`. The nodes that this search has reached.
    """

    registers: Int32Array
    choices: Int32Array
    cursors: NDArray[np.int64]
    tops: NDArray[np.int64]
    candidates: Int32Array
    links: Int32Array
    is_visited: Int32Array


class MatchBuffers(NamedTuple):
    """The kernel's output.

    Attributes:
        counts: `[sentence_count]`. The number of matches in each sentence, or `DEFERRED` or `RUNAWAY`.
        nodes: `[capacity, 1 + name_count]`. The first registers of each match. No matches are stored if it is empty.
        confidences: `[capacity]`. The confidence of each match, or infinity if it has none.
    """

    counts: Int32Array
    nodes: Int32Array
    confidences: FloatArray


@lazy_kernel
def match_sentences(
    codes: Int32Array,
    nodes: NodeArrays,
    sentences: Int32Array,
    program: Int32Array,
    starts_at_root: bool,
    child_row: int,
    table: LookupTable,
    workspace: Workspace,
    output: MatchBuffers,
    is_distinct: bool,
    min_confidence: float,
) -> int:
    """Search the trees with the indices in `sentences`, and return the number of matches that were stored.

    A sentence is `DEFERRED` if it needs an entry that `table` lacks, or more room than `output` has left.
    `codes` is `nodes.codes`, and `starts_at_root` and `child_row` are those of the `Program`.
    """
    stored_count, capacity = 0, len(output.confidences)
    for index in range(len(sentences)):
        tree, miss_count, match_count = sentences[index], table.counters[MISS_COUNT], stored_count
        root, end = nodes.offsets[tree], nodes.offsets[tree + 1]
        steps = BASE_STEPS + STEPS_PER_NODE * (end - root)
        for node in range(root, min(end, root + 1) if starts_at_root else end):
            if table.values[START_ROW, codes[node]] > NO_VALUE and _has_child(nodes, node, table, child_row):
                workspace.registers[START_REGISTER] = node
                match_count, steps = _run_program(
                    nodes, tree, program, table, workspace, output, is_distinct, min_confidence, match_count, steps
                )
                if steps < 0:
                    break
        if table.counters[MISS_COUNT] > miss_count or (steps >= 0 and 0 < capacity < match_count):
            output.counts[tree] = DEFERRED
        elif steps < 0:
            output.counts[tree] = RUNAWAY
            break
        else:
            output.counts[tree] = match_count - stored_count
            stored_count = match_count if capacity else 0
    return stored_count


@kernel_helper
def _run_program(
    nodes: NodeArrays,
    tree: int,
    program: Int32Array,
    table: LookupTable,
    workspace: Workspace,
    output: MatchBuffers,
    is_distinct: bool,
    min_confidence: float,
    match_count: int,
    steps: int,
) -> tuple[int, int]:
    """Find the matches at the start node. Returns the new `match_count`, and the `steps` that are left."""
    registers, choices, cursors, tops = workspace.registers, workspace.choices, workspace.cursors, workspace.tops
    address, depth, discard_until = 0, 0, _KEEP_CHOICES
    while address != _FAIL or depth > 0:
        is_retry = address == _FAIL
        if is_retry:
            depth -= 1
            address = choices[depth]
            if program[address, TARGET] != MISSING:
                registers[program[address, TARGET]] = MISSING
            if discard_until != _KEEP_CHOICES:
                address, discard_until = _FAIL, _KEEP_CHOICES if address == discard_until else discard_until
                continue
        opcode, next_address, is_choice = program[address, OPCODE], _FAIL, False
        if not is_retry:
            tops[depth + 1] = tops[depth]

        if opcode == RELATE:
            if not is_retry:
                cursors[address] = tops[depth]
                tops[depth + 1] = _list_related(nodes, tree, program, address, table, workspace, tops[depth])
                steps -= tops[depth + 1] - tops[depth] + 1
            if steps < 0:
                discard_until = _DISCARD_ALL
            elif _bind_next_candidate(nodes, program, address, table, workspace, tops[depth + 1]):
                next_address, is_choice = address + 1, True
        elif opcode == FORK:
            if not is_retry:
                cursors[address], next_address, is_choice = 0, address + 1, True
            elif not cursors[address]:
                next_address = program[address, ADDRESS]
        elif opcode == JUMP:
            next_address = program[address, ADDRESS]
        elif opcode == REJECT or (opcode == SATISFY and is_retry):
            discard_until = program[address, ADDRESS]
        elif opcode == SATISFY:
            cursors[program[address, ADDRESS]] = 1
            next_address, is_choice = address + 1, program[address, SELECTOR] == 1
        elif opcode == ACCEPT:
            steps -= _STEPS_PER_MATCH
            confidence = _compute_confidence(nodes, program, workspace, depth)
            if confidence >= min_confidence:
                _store_match(output, match_count, registers, confidence)
                match_count, discard_until = match_count + 1, _DISCARD_ALL if is_distinct else _KEEP_CHOICES
        elif not is_retry:
            is_choice = opcode == CAPTURE and registers[program[address, TARGET]] == MISSING  # so that it is unbound
            next_address = address + 1 if _check_registers(nodes, program, address, table, registers) else _FAIL

        if is_choice:
            choices[depth] = address
            depth += 1
        address = next_address
    return match_count, steps


@kernel_helper
def _look_up(table: LookupTable, row: int, code: int) -> int:
    """Return an entry of `table`, and request it if it is not known yet. A `MISSING` row passes every string."""
    if row == MISSING:
        return NO_VALUE + 1
    value = table.values[row, code]
    if value < NO_VALUE:
        table.counters[MISS_COUNT] += 1
        if value == UNKNOWN:
            table.values[row, code] = REQUESTED
            table.requests[table.counters[REQUEST_COUNT]] = row * table.values.shape[1] + code
            table.counters[REQUEST_COUNT] += 1
    return value


@kernel_helper
def _has_child(nodes: NodeArrays, node: int, table: LookupTable, row: int) -> bool:
    """Test whether a child of `node` passes the test in `row`. With a `MISSING` row, every node passes."""
    if row == MISSING:
        return True
    child = node + 1
    while child < nodes.ends[node] and _look_up(table, row, nodes.codes[child]) <= NO_VALUE:
        child = nodes.ends[child]
    return child < nodes.ends[node]


@kernel_helper
def _list_related(
    nodes: NodeArrays,
    tree: int,
    program: Int32Array,
    address: int,
    table: LookupTable,
    workspace: Workspace,
    start: int,
) -> int:
    """Push the candidates of the `RELATE` at `address`, from `start` on, and return their end."""
    node, kind = workspace.registers[program[address, SOURCE]], program[address, KIND]
    if kind < CHAIN_DOWN:
        return list_candidates(nodes, tree, node, kind, program[address, SELECTOR], workspace.candidates, start)

    links, is_visited, root = workspace.links, workspace.is_visited, nodes.offsets[tree]
    links[0], link_count, end = get_first_link(nodes, node, kind), 1, start
    while link_count:
        link_count -= 1
        link = links[link_count]
        if link == MISSING:
            continue
        links[link_count] = get_next_link(nodes, link, kind)
        link_count += 1
        if not is_visited[link - root]:
            is_visited[link - root], workspace.candidates[end] = 1, link
            end += 1
            if _look_up(table, program[address, LINK_ROW], nodes.codes[link]) > NO_VALUE:
                links[link_count] = get_first_link(nodes, link, kind)
                link_count += 1
    for index in range(start, end):
        is_visited[workspace.candidates[index] - root] = 0
    return end


@kernel_helper
def _bind_next_candidate(
    nodes: NodeArrays, program: Int32Array, address: int, table: LookupTable, workspace: Workspace, end: int
) -> bool:
    """Bind the next candidate before `end` that passes the test of the `RELATE` at `address`, if there is one."""
    row = program[address, ROW]
    for cursor in range(workspace.cursors[address], end):
        candidate = workspace.candidates[cursor]
        if _look_up(table, row, nodes.codes[candidate]) > NO_VALUE:
            workspace.registers[program[address, TARGET]], workspace.cursors[address] = candidate, cursor + 1
            return True
    return False


@kernel_helper
def _check_registers(
    nodes: NodeArrays, program: Int32Array, address: int, table: LookupTable, registers: Int32Array
) -> bool:
    """Run the `IS_ROOT`, `SAME_NODE`, `SAME_LABEL` or `CAPTURE` at `address`, and return whether it holds."""
    opcode, row, node = program[address, OPCODE], program[address, ROW], registers[program[address, SOURCE]]
    if opcode == IS_ROOT:
        return (nodes.parents[node] == MISSING) != (program[address, SELECTOR] == 1)
    other = registers[program[address, TARGET]]
    if opcode == SAME_NODE:
        return node == other
    value = _look_up(table, row, nodes.codes[node])
    if opcode == SAME_LABEL:
        return other != MISSING and _look_up(table, row, nodes.codes[other]) == value
    if other == MISSING and value > NO_VALUE:
        registers[program[address, TARGET]] = value
    return other in (MISSING, value)


@kernel_helper
def _compute_confidence(nodes: NodeArrays, program: Int32Array, workspace: Workspace, depth: int) -> float:
    """Return the lowest confidence among the nodes that are bound, or infinity if none has one."""
    lowest = np.inf
    for index in range(depth if len(nodes.confidences) else 0):
        address = workspace.choices[index]
        if program[address, OPCODE] == RELATE:
            confidence = nodes.confidences[workspace.registers[program[address, TARGET]]]
            lowest = confidence if confidence < lowest else lowest  # NaN is not lower
    return lowest


@kernel_helper
def _store_match(output: MatchBuffers, index: int, registers: Int32Array, confidence: float) -> None:
    if index < len(output.confidences):
        output.confidences[index] = confidence
        for register in range(output.nodes.shape[1]):
            output.nodes[index, register] = registers[register]
