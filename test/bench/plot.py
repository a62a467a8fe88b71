"""Draws what `bench --json` has saved: the whole node, and below it podloop's figures as shares of the kubelet's."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

Row = dict[str, Any]

COLORS = {"kubelet": "#c3c9d1", "podloop": "#1f6fd0", "podman": "#b79ad1"}
TARGET_MARK = {"marker": "|", "s": 170, "color": "#111111", "label": "target", "zorder": 3}
INCHES_A_BAR = 0.3


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 2):.3g}"


def draw_whole_node(part: SubFigure, rows: list[Row]) -> None:
    part.suptitle(rows[0]["name"].partition(": ")[0], fontweight="bold")
    for axes, row in zip(part.subplots(1, len(rows), sharey=True), rows):
        setups, values = list(row["setups"]), list(row["setups"].values())
        bars = axes.barh(setups, values, color=[COLORS[setup.split()[0]] for setup in setups])
        axes.bar_label(bars, map(short, values), padding=3)
        axes.set_title(f"{row['name'].partition(': ')[2]}, {row['unit']}", loc="left", fontsize="medium")
        axes.set(xlim=(0, 1.2 * max(values)), xticks=[], ylim=(len(setups) - 0.5, -0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)


def draw_shares(part: SubFigure, rows: list[Row]) -> None:
    part.suptitle("podloop beside the kubelet", fontweight="bold")
    axes = part.subplots()
    places = range(len(rows))
    axes.barh(places, [1] * len(rows), color=COLORS["kubelet"], label="kubelet")
    axes.barh(places, [row["ratio"] for row in rows], color=COLORS["podloop"], label="podloop")
    axes.scatter([row["target"] for row in rows], places, **TARGET_MARK)
    axes.set_yticks(places, [row["name"] for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("Share of the kubelet's figure; less is better. At the right: podloop / kubelet")

    values = axes.secondary_yaxis("right")
    values.set_yticks(places, [f"{short(row['podloop'])} / {short(row['kubelet'])} {row['unit']}" for row in rows])
    for side in (axes, values):
        side.tick_params(axis="y", length=0)
        side.spines[:].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)


def draw(rows: list[Row]) -> Figure:
    shares_inches = 1.5 + INCHES_A_BAR * len(rows)
    if whole := [row for row in rows if "setups" in row]:
        whole_inches = 1 + INCHES_A_BAR * len(whole[0]["setups"])
        picture = Figure(figsize=(10, whole_inches + shares_inches), layout="constrained")
        top, bottom = picture.subfigures(2, height_ratios=[whole_inches, shares_inches])
        draw_whole_node(top, whole)
    else:
        picture = Figure(figsize=(10, shares_inches), layout="constrained")
        bottom = picture.subfigures()
    draw_shares(bottom, rows)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/bench/bench plot", description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+", help="where two name the same figure, the later counts")
    parser.add_argument("picture", type=Path, help="a .png or .svg file to write")
    options = parser.parse_args()
    if options.picture.suffix not in (".png", ".svg"):
        parser.error(f"the picture's name must end in .png or .svg, got {options.picture}")
    try:
        runs = [json.loads(file.read_text()) for file in options.figures]
        rows = list({row["name"]: row for run in runs for row in run["figures"]}.values())
        rows = [row for row in rows if row["target"] and row["ratio"] is not None]
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"cannot read figures that `bench --json` has saved: {error!r}")
    if not rows:
        parser.error("none of these figures compares podloop with the kubelet")
    draw(rows).savefig(options.picture, dpi=110)


if __name__ == "__main__":
    main()
