"""Draws models.svg, and rewrites the tables of speeds in models.md. Needs matplotlib.

models.csv, beside this file, is what the scripts of bench/models print.
"""

from typing import NamedTuple

import matplotlib.pyplot as plt
from chart import HERE, TOP, read, replace_tables
from matplotlib.axes import Axes

PEERS = {
    "llama.cpp": {"prompt": "Prompt of 512", "early token": "Token after 128", "late token": "Token after 2048"},
    "ONNX Runtime": {f"{shape} tokens": f"{shape} tokens" for shape in ("1 x 16", "1 x 128", "8 x 256")},
}


class Times(NamedTuple):
    libops: float
    peer: float
    floor: float | None


Rows = dict[str, dict[str, Times]]  # by model and threads, then by work


def rows_for(works: dict[str, str]) -> Rows:
    rows: Rows = {}
    for model, threads, work, libops, peer, floor in read("models.csv"):
        if work in works:
            name = f"{model}, {threads} thread{'s' * (threads != '1')}"
            rows.setdefault(name, {})[works[work]] = Times(
                float(libops), float(peer), float(floor) if floor else None
            )
    return rows


def rounded(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}"


def cell(times: Times) -> str:
    share = f", {times.floor / times.libops:.0%} of the floor" if times.floor else ""
    return f"{rounded(times.libops)} / {rounded(times.peer)} ({times.peer / times.libops:.2f}x{share})"


def table(peer: str, rows: Rows) -> str:
    titles = list(PEERS[peer].values())
    lines = [[f"ms in libops / {peer}", *titles], ["---", *["--:"] * len(titles)]]
    lines += [[name, *(cell(row[title]) for title in titles)] for name, row in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw(axes: Axes, peer: str, rows: Rows) -> None:
    for place, title in enumerate(PEERS[peer].values()):
        speeds = [row[title].peer / row[title].libops for row in rows.values()]
        bars = axes.bar([i + (place - 1) * 0.28 for i in range(len(rows))], speeds, 0.28, label=title)
        axes.bar_label(bars, fmt="%.1f", fontsize="x-small")
    axes.axhline(1, color="grey", linewidth=1)
    axes.set_xticks(range(len(rows)), [name.replace(", ", "\n") for name in rows], fontsize="small")
    axes.set_title(f"against {peer}")
    axes.margins(y=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="x-small", loc="upper left")


def main() -> None:
    panels = {peer: rows_for(works) for peer, works in PEERS.items()}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "libops"})
    widths = [len(rows) for rows in panels.values()]
    figure, all_axes = plt.subplots(
        1, 2, figsize=(11, 3.4), sharey=True, width_ratios=widths, layout="constrained"
    )
    for axes, (peer, rows) in zip(all_axes, panels.items(), strict=True):
        replace_tables(TOP / "docs/models.md", table(peer, rows), f"ms in libops / {peer}")
        draw(axes, peer, rows)
    all_axes[0].set_ylabel("speed of libops")
    figure.savefig(HERE / "models.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
