"""Draws podloop's figures as shares of the kubelet's, from one or more files that `bench --json` has saved."""

import argparse
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/bench/bench plot", description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+", help="where two name the same figure, the later counts")
    parser.add_argument("picture", type=Path, help="a .png or .svg file to write")
    options = parser.parse_args()
    if options.picture.suffix not in (".png", ".svg"):
        parser.error(f"the picture's name must end in .png or .svg, got {options.picture}")
    try:
        runs = [json.loads(file.read_text()) for file in options.figures]
        rows = list({row["name"]: row for run in runs for row in run["figures"] if row["target"]}.values())
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"cannot read figures that `bench --json` has saved: {error!r}")

    picture = Figure(figsize=(10, 1.4 + 0.3 * len(rows)), layout="constrained")
    axes = picture.subplots()
    places = range(len(rows))
    axes.barh(places, [1] * len(rows), color="#dde1e6", label="kubelet")
    axes.barh(places, [row["ratio"] for row in rows], color="#1f6fd0", label="podloop")
    targets = [(row["target"], place) for place, row in enumerate(rows) if row["target"]]
    axes.scatter(*zip(*targets), marker="|", s=170, color="#111111", label="target", zorder=3)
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
    picture.savefig(options.picture, dpi=110)


if __name__ == "__main__":
    main()
