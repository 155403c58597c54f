"""Dependencies as SVG: arcs above a line of words, each from a governor to its dependent."""

from collections.abc import Iterator, Sequence
from html import escape

from headspan.drawing.svg import (
    FONT_SIZE,
    GAP,
    HEAD_COLOUR,
    LINE_HEIGHT,
    MARGIN,
    MUTED_COLOUR,
    measure_text,
    render_document,
    render_tagged_word,
)
from headspan.reports import escape_unprintable
from headspan.trees import Governors, unescape

_LEVEL_HEIGHT, _CORNER_RADIUS, _ARROW_SIZE, _START_OFFSET = 24, 8, 4, 7  # in pixels


def draw_arcs(words: Sequence[str], tags: Sequence[str], governors: Governors, relations: Sequence[str] = ()) -> str:
    """Draw the dependencies of a sentence.

    Args:
        words: The words.
        tags: The tag of each word.
        governors: The index of each word's governor, or None for the root.
        relations: The relation of each word, or empty for unlabelled arcs.

    Returns:
        An SVG document, in which the `data-word` attribute of each word and arc is the word's index.
    """
    words, tags = [escape_unprintable(unescape(word)) for word in words], list(map(escape_unprintable, tags))
    relations = list(map(escape_unprintable, relations)) or [""] * len(words)
    centres, levels = _compute_centres(words, tags, governors, relations), _compute_arc_levels(governors)
    bottom = MARGIN + _LEVEL_HEIGHT * max(levels)

    def render_elements() -> Iterator[str]:
        for index, (x, governor) in enumerate(zip(centres, governors, strict=True)):
            arc = _render_arc(
                x, x if governor is None else centres[governor], bottom, _LEVEL_HEIGHT * levels[index], relations[index]
            )
            word = render_tagged_word(tags[index], words[index], x, bottom + LINE_HEIGHT)
            yield f'<g data-word="{index}" data-is="word">{word}</g><g data-word="{index}" data-is="arc">{arc}</g>'

    last_width = max(measure_text(words[-1]), measure_text(tags[-1]), measure_text(relations[-1]))
    return render_document(render_elements(), centres[-1] + last_width // 2 + MARGIN, bottom + 2 * LINE_HEIGHT + MARGIN)


def _compute_centres(
    words: Sequence[str], tags: Sequence[str], governors: Governors, relations: Sequence[str]
) -> list[int]:
    """Return the x coordinate of each word, leaving space for the label of an arc between adjacent words."""
    half_widths = [max(measure_text(word), measure_text(tag)) // 2 for word, tag in zip(words, tags, strict=True)]
    centres = [MARGIN + max(half_widths[0], measure_text(relations[0]) // 2)]
    for right in range(1, len(words)):
        dependents = [
            dependent
            for dependent, governor in ((right, right - 1), (right - 1, right))
            if governors[dependent] == governor
        ]
        label_width = max(
            (measure_text(relations[dependent]) + 2 * _CORNER_RADIUS for dependent in dependents), default=0
        )
        centres.append(
            centres[-1] + max(half_widths[right - 1] + GAP + half_widths[right], label_width, 4 * _CORNER_RADIUS)
        )
    return centres


def _compute_arc_levels(governors: Governors) -> list[int]:
    """Return the level of each word's arc: above the arcs that it covers. The root's arc is the highest."""
    heights, levels = [0] * len(governors), [0] * len(governors)  # heights[i] is for the gap after word i
    arcs = [(word, *sorted((word, governor))) for word, governor in enumerate(governors) if governor is not None]
    for word, left, right in sorted(arcs, key=lambda arc: arc[2] - arc[1]):
        levels[word] = 1 + max(heights[left:right], default=0)
        heights[left:right] = [levels[word]] * (right - left)
    return [level or 1 + max(heights) for level in levels]


def _render_arc(x: int, governor_x: int, bottom: int, height: int, relation: str) -> str:
    top, direction = bottom - height, (x > governor_x) - (x < governor_x)
    start, turn = governor_x + direction * _START_OFFSET, direction * _CORNER_RADIUS
    radius = _CORNER_RADIUS
    path = f"M{start},{bottom} V{top + radius} q0,-{radius} {turn},-{radius} H{x - turn} q{turn},0 {turn},{radius}"
    path = path if direction else f"M{x},{top}"  # the root's arc is a vertical line
    arrow = f"{x},{bottom} {x - _ARROW_SIZE},{bottom - 2 * _ARROW_SIZE} {x + _ARROW_SIZE},{bottom - 2 * _ARROW_SIZE}"
    label = f'x="{(start + x) // 2}" y="{top - 3}" font-size="{FONT_SIZE - 2}" fill="{HEAD_COLOUR}"'
    return (
        f'<path d="{path} V{bottom - _ARROW_SIZE}" fill="none" stroke="{MUTED_COLOUR}"/>'
        f'<polygon points="{arrow}" fill="{MUTED_COLOUR}"/><text {label}>{escape(relation)}</text>'
    )
