"""Trees as pictures: an outline for the terminal, and SVG."""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transduce.parsing.tree import Tree

FONT_SIZE, LEVEL, GAP = 13, 38, 12  # pixels
CHARACTER = 0.62 * FONT_SIZE  # the width of one, in a monospaced font
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def outline(tree: "Tree") -> Iterator[str]:
    """An only child stays on its parent's line."""
    names = [tree.label]
    while len(tree.children) == 1:
        tree = tree.children[0]
        names.append(tree.label)
    yield _printable(" ─ ".join(names) + ("" if tree.word is None else f"  {tree.word}"))
    for place, child in enumerate(tree.children, 1):
        first, *rest = outline(child)
        branch, below = ("└─ ", "   ") if place == len(tree.children) else ("├─ ", "│  ")
        yield branch + first
        yield from (below + line for line in rest)


def svg(trees: Sequence["Tree"]) -> str:
    """One picture, with each tree below the last. The words of a tree stand in one row."""
    parts: list[str] = []
    width = bottom = 0.0
    for tree in trees:
        bottom += LEVEL * (_height(tree) + 1)
        width = max(width, _draw(tree, GAP, bottom, parts)[2])
        bottom += LEVEL / 2
    size = f"{width + GAP:.0f}", f"{bottom:.0f}"
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{size[0]}" height="{size[1]}" '
        f'viewBox="0 0 {size[0]} {size[1]}" font-family="Menlo, Consolas, monospace" '
        f'font-size="{FONT_SIZE}" text-anchor="middle">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, background, *parts, "</svg>\n"])


def _draw(tree: "Tree", left: float, row: float, parts: list[str]) -> tuple[float, float, float]:
    """Add a tree whose words stand at height `row`. Gives its label's x and y, and its right."""
    own = _own_width(tree)
    if not tree.children:
        x, y = left + own / 2, row - LEVEL / 2
        parts.append(_text(x, y, tree.label, 'fill="#6b7280"'))
        parts.append(_text(x, row, tree.word or "", 'fill="#111827" font-weight="bold"'))
        return x, y, left + own
    margin = max(0, own - sum(map(_breadth, tree.children))) / 2  # under a label wider than they
    right, ends = left + margin, []
    for child in tree.children:
        *end, right = _draw(child, right, row, parts)
        ends.append(end)
    x, y = max((ends[0][0] + ends[-1][0]) / 2, left + own / 2), min(y for _, y in ends) - LEVEL
    # A branch bends just below the label, so that it never runs through a taller sibling.
    path = "".join(
        f"M{x:.1f} {y + 5:.1f}L{a:.1f} {y + LEVEL - FONT_SIZE:.1f}V{b - FONT_SIZE:.1f}"
        for a, b in ends
    )
    parts.append(f'<path d="{path}" stroke="#9ca3af" fill="none"/>')
    parts.append(_text(x, y, tree.label, 'fill="#1d4ed8"'))
    return x, y, max(right, x + own / 2)


def _height(tree: "Tree") -> int:
    return max((1 + _height(child) for child in tree.children), default=0)


def _breadth(tree: "Tree") -> float:
    return max(_own_width(tree), sum(map(_breadth, tree.children)))


def _own_width(tree: "Tree") -> float:
    return GAP + max(_width(tree.label), _width(tree.word or ""))


def _width(text: str) -> float:
    return CHARACTER * sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{html.escape(_printable(text))}</text>'


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)
