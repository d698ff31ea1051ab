"""A figure as SVG. Its text stays text, which the reader's program shapes in any script."""

import html
import re

from transduce.viewer.figure import FONT_SIZE, INK, Figure, Label

_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def svg(figure: Figure) -> bytes:
    width, height = f"{figure.width:.0f}", f"{figure.height:.0f}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="{FONT_SIZE}" fill="{INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    parts += [
        f'<rect x="{box.x:g}" y="{box.y:g}" width="{box.width:g}" height="{box.height:g}" '
        f'fill="{box.colour}" fill-opacity="{box.opacity:.3f}"/>'
        for box in figure.boxes
    ]
    parts += [
        f'<path d="M{line.start[0]:g} {line.start[1]:g}L{line.end[0]:g} {line.end[1]:g}" '
        f'stroke="{line.colour}" stroke-width="{line.width:g}" '
        f'stroke-opacity="{line.opacity:.3f}"/>'
        for line in figure.lines
    ]
    parts += [_text(label) for label in figure.labels]
    return "\n".join([*parts, "</svg>\n"]).encode()


def _text(label: Label) -> str:
    turn = "" if label.upright else " rotate(-90)"
    anchor = ' text-anchor="end"' if label.ends_here else ""
    weight = ' font-weight="bold"' if label.bold else ""
    text = html.escape(_NOT_XML.sub("\ufffd", label.text))
    return (
        f'<text transform="translate({label.x:g} {label.y:g}){turn}" '
        f'y="{0.35 * FONT_SIZE:g}"{anchor}{weight}>{text}</text>'
    )
