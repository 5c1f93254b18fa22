"""A race as an SVG chart: each peer's time over surd's, on a logarithmic axis."""

import math
import textwrap
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from contenders import PEERS, SURD
from results import Results, Row, ratio

WIDTH, MARGIN, TOP, ROW_HEIGHT, LINE_HEIGHT, LETTER_WIDTH = 800, 20, 108, 22, 16, 7
NOTE_LETTERS = 120

# It paints its own ground, so it can be read whichever theme the page around it has.
STYLE = """
text { font: 13px sans-serif; fill: #1f2328 }
.title { font-size: 17px } .title, .ratio { font-weight: bold } .note { font-size: 11px }
.ground { fill: #ffffff } .note { fill: #59636e } .grid { fill: #d8dee4 } .level { fill: #1f2328 }
.ahead { fill: #a5dfb4 } .behind { fill: #ffb8b0 }
.peer0 { fill: #bc4c00 } .peer1 { fill: #8250df } .peer2 { fill: #0969da }
@media (prefers-color-scheme: dark) {
text, .level { fill: #e6edf3 }
.ground { fill: #0d1117 } .note { fill: #9198a1 } .grid { fill: #30363d }
.ahead { fill: #1b5e34 } .behind { fill: #8e2a25 }
.peer0 { fill: #f0883e } .peer1 { fill: #d2a8ff } .peer2 { fill: #58a6ff }
}
"""
# A shape for each peer, for readers who cannot tell the colours apart.
MARKS = ["m-4 -4h8v8h-8z", "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z", "m0 -5.5l5.5 10h-11z"]


def add(svg: Element, tag: str, kind: str, **attributes: float | str) -> Element:
    texts = {k: v if isinstance(v, str) else f"{v:.1f}" for k, v in attributes.items()}
    return ElementTree.SubElement(svg, tag, {"class": kind} | texts)


def write(svg: Element, text: str, x: float, y: float, kind: str = "", at: str = "start") -> None:
    element = add(svg, "text", kind, x=x, y=y + 4)
    element.set("text-anchor", at)
    element.text = text


def mark(svg: Element, peer: int, x: float, y: float) -> None:
    add(svg, "path", f"peer{peer}", d=f"M{x:.1f} {y:.1f}{MARKS[peer]}")


def relative_times(row: Row) -> list[float]:
    return [row[peer].seconds / row[SURD].seconds for peer in PEERS]


@dataclass
class Axis:
    left: float
    right: float
    powers: range  # of two

    def x(self, value: float) -> float:
        share = (math.log2(value) - self.powers[0]) / (len(self.powers) - 1)
        return self.left + share * (self.right - self.left)


def fit_axis(results: Results) -> Axis:
    powers = [math.log2(time) for row in results.rows.values() for time in relative_times(row)]
    left = MARGIN + LETTER_WIDTH * max(map(len, results.rows)) + MARGIN
    lowest, highest = math.floor(min(0, *powers)), math.ceil(max(1, *powers))
    return Axis(min(left, WIDTH / 2), WIDTH - MARGIN - 70, range(lowest, highest + 1))


def draw_heading(svg: Element, results: Results) -> None:
    mean = f"{results.mean_ratio():.1f} times the speed of the fastest peer"
    write(svg, f"surd: {mean} (geometric mean)", MARGIN, 26, "title")
    x = MARGIN
    for peer, name in enumerate(PEERS):
        mark(svg, peer, x + 6, 56)
        write(svg, name, x + 17, 56)
        x += LETTER_WIDTH * len(name) + 36
    add(svg, "rect", "ahead", x=x, y=49, width=24, height=14)
    write(svg, "surd's lead over the fastest", x + 30, 56)


def draw_axis(svg: Element, axis: Axis, bottom: float) -> None:
    for power in axis.powers:
        x = axis.x(2**power)
        add(
            svg,
            "rect",
            "grid" if power else "level",
            x=x - 0.5,
            y=TOP - 12,
            width=1,
            height=bottom - TOP + 12,
        )
        label = f"{2**power:g}\N{MULTIPLICATION SIGN}" if power else SURD
        write(svg, label, x, TOP - 22, at="middle")
    write(svg, "ratio", WIDTH - MARGIN, TOP - 22, at="end")
    middle = (axis.left + axis.right) / 2
    write(
        svg, "a peer's time over surd's: further right is slower", middle, bottom + 14, at="middle"
    )


def draw_row(svg: Element, axis: Axis, name: str, row: Row, y: float) -> None:
    start, end = sorted([axis.x(1), axis.x(ratio(row))])
    kind = "ahead" if ratio(row) >= 1 else "behind"
    add(svg, "rect", kind, x=start + 0.5, y=y - 7, width=max(end - start - 1, 0), height=14)
    for peer, time in enumerate(relative_times(row)):
        mark(svg, peer, axis.x(time), y)
    write(svg, name, MARGIN, y)
    write(svg, f"{ratio(row):.2f}", WIDTH - MARGIN, y, "ratio", "end")


def draw(results: Results) -> str:
    facts = [results.machine, "; ".join(results.versions)]
    notes = [line for fact in facts for line in textwrap.wrap(fact, NOTE_LETTERS)]
    bottom = TOP + ROW_HEIGHT * len(results.rows) - 10
    height = bottom + 46 + LINE_HEIGHT * len(notes)
    size = {"width": str(WIDTH), "height": str(height), "viewBox": f"0 0 {WIDTH} {height}"}
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg", role="img")
    ElementTree.SubElement(svg, "title").text = "The time of each peer over that of surd"
    ElementTree.SubElement(svg, "style").text = STYLE
    add(svg, "rect", "ground", width=WIDTH, height=height, rx=6)
    axis = fit_axis(results)
    draw_heading(svg, results)
    draw_axis(svg, axis, bottom)
    for index, (name, row) in enumerate(results.rows.items()):
        draw_row(svg, axis, name, row, TOP + ROW_HEIGHT * index)
    for index, note in enumerate(notes):
        write(svg, note, MARGIN, bottom + 42 + LINE_HEIGHT * index, "note")
    ElementTree.indent(svg, "")
    return ElementTree.tostring(svg, "unicode") + "\n"
