"""`ortlet bench --report`: a profile as one page that has no script and fetches nothing."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from ortlet.base.text import printable
from ortlet.cli.profile.summary import OPERATOR_HEADINGS, STEP_HEADINGS, Profile, operator_rows, step_rows
from ortlet.cli.terminal import format_bytes, format_seconds

_COLOURS = ("#3b7dd8", "#e8833a", "#3aa876", "#d1495b", "#8e6bbf", "#c9a227", "#2aa7b8", "#c86bab")
_OTHER_COLOUR = "#8a8f98"
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin: 2rem 0 .4rem }
svg { display: block; width: 100%; background: #8881 }
rect { stroke: Canvas; stroke-width: .5 } rect:hover { stroke: CanvasText; stroke-width: 2 }
line { stroke: CanvasText; stroke-dasharray: 6 4 }
.axis { display: flex; justify-content: space-between; font-size: .85rem; opacity: .75 }
.key { display: inline-block; margin-right: 1rem } .key b { display: inline-block; width: .8em; height: .8em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem }
th, td { padding: .15rem .6rem; text-align: left; vertical-align: top; border-bottom: 1px solid #8884 }
td { overflow-wrap: anywhere } td:nth-child(n+6) { min-width: 11rem }
tr > :nth-child(-n+4) { text-align: right } tr > :nth-child(-n+5) { white-space: nowrap }
"""


def render(model: str, facts: Iterable[tuple[str, str]], profile: Profile) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Profile of {_text(model)}</title>
<style>{_STYLE}</style>
<h1>Profile of {_text(model)}</h1>
<p>{"<br>".join(f"<b>{_text(label)}</b> {_text(fact)}" for label, fact in facts)}</p>
<h2>Timeline</h2>
<p>The steps of one call, each at its median time. Point at one for its node and kernel.</p>
{_timeline(profile)}
<h2>Arena</h2>
<p>{_text(profile.arena)} (dashed). Each box is a value: across, the steps that it lives for; upwards, its bytes.</p>
{_arena(profile)}
<h2>Roofline</h2>
<p>{_text(profile.roofline)}.<br>A step's roof is the least time that its arithmetic or its bytes could take here.</p>
<h2>Operators</h2>
{_table(OPERATOR_HEADINGS, operator_rows(profile))}
<h2>Steps</h2>
{_table(STEP_HEADINGS, step_rows(profile, profile.steps))}
</html>
"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def _box(x: float, y: float, width: float, height: float, colour: str, title: str) -> str:
    """Its place and size are fractions of the picture's."""
    place = f'x="{x:.4%}" y="{y:.4%}" width="{width:.4%}" height="{height:.4%}"'
    return f'<rect {place} fill="{colour}"><title>{_text(title)}</title></rect>'


def _picture(label: str, height: int, shapes: Iterable[str], ticks: Iterable[str]) -> str:
    axis = "".join(f"<span>{tick}</span>" for tick in ticks)
    return (
        f'<svg role="img" aria-label="{label}" height="{height}">{"".join(shapes)}</svg><div class="axis">{axis}</div>'
    )


def _timeline(profile: Profile) -> str:
    colours = dict(zip((row[-2] for row in operator_rows(profile)[:-1]), _COLOURS))
    total = sum(step.seconds for step in profile.steps) or profile.seconds
    boxes, start = [], 0.0
    for step, row in zip(profile.steps, step_rows(profile, profile.steps)):
        title = f"{', '.join(step.nodes)}: {row[0]}, {step.kernel}"
        boxes.append(_box(start, 0, step.seconds / total, 1, colours.get(step.operators[0], _OTHER_COLOUR), title))
        start += step.seconds / total
    keys = [f'<span class="key"><b style="background: {fill}"></b> {_text(op)}</span>' for op, fill in colours.items()]
    ticks = [format_seconds(total * quarter / 4) for quarter in range(5)]
    return f"{_picture('timeline', 72, boxes, ticks)}<p>{''.join(keys)}</p>"


def _arena(profile: Profile) -> str:
    names, size = profile.layout_steps, profile.arena_bytes
    if not size:
        return "<p>The model needs no temporary values.</p>"
    shapes = []
    for number, (first, last, offset, length) in enumerate(profile.layout):
        title = f"{format_bytes(length)} at offset {offset}, from {names[first]} to {names[last]}"
        place = first / len(names), 1 - (offset + length) / size, (last + 1 - first) / len(names), length / size
        shapes.append(_box(*place, _COLOURS[number % len(_COLOURS)], title))
    bound = f"{1 - profile.arena_lower_bound / size:.4%}"
    shapes.append(f'<line x1="0" x2="100%" y1="{bound}" y2="{bound}"/>')
    return _picture("arena layout", 320, shapes, ["step 1", f"step {len(names)}"])


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "\n".join(f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"
