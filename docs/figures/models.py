"""Draws models.svg, and rewrites the tables of speeds in models.md. Needs matplotlib.

The files models*.csv, beside this one, are what the scripts of bench/models print.
"""

from typing import NamedTuple

import matplotlib.pyplot as plt
from chart import HERE, TOP, read, replace_tables
from matplotlib.axes import Axes

LANGUAGE = {"prompt": "Prompt of 512", "early token": "Token after 128"}
ENCODER = {f"{shape} tokens": f"{shape} tokens" for shape in ("1 x 16", "1 x 128", "8 x 256")}


class Race(NamedTuple):
    machine: str
    peer: str
    file: str
    titles: dict[str, str]  # by work


RACES = [
    Race("EPYC", "llama.cpp", "models.csv", LANGUAGE | {"late token": "Token after 2048"}),
    Race("H200", "llama.cpp", "models-gpu.csv", LANGUAGE | {"late token": "Token after 4096"}),
    Race("EPYC", "ONNX Runtime", "models.csv", ENCODER),
    Race("EPYC with AVX2", "llama.cpp", "models-avx2.csv", LANGUAGE | {"late token": "Token after 2048"}),
    Race("Zen 3", "llama.cpp", "models-zen3.csv", LANGUAGE | {"late token": "Token after 2048"}),
]


class Times(NamedTuple):
    libops: float
    peer: float
    floor: float | None


Rows = dict[str, dict[str, Times]]  # by model and threads, then by work


def rows_of(race: Race) -> Rows:
    rows: Rows = {}
    for model, threads, work, libops, peer, floor in read(race.file):
        if work in race.titles:
            name = model if race.machine == "H200" else f"{model}, {threads} thread{'s' * (threads != '1')}"
            rows.setdefault(name, {})[race.titles[work]] = Times(
                float(libops), float(peer), float(floor) if floor else None
            )
    return rows


def rounded(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}"


def cell(times: Times) -> str:
    share = f", {times.floor / times.libops:.0%} of the floor" if times.floor else ""
    return f"{rounded(times.libops)} / {rounded(times.peer)} ({times.peer / times.libops:.2f}x{share})"


def heading(race: Race) -> str:
    return f"{race.machine}: ms in libops / {race.peer}"


def table(race: Race, rows: Rows) -> str:
    titles = list(race.titles.values())
    lines = [[heading(race), *titles], ["---", *["--:"] * len(titles)]]
    lines += [[name, *(cell(row[title]) for title in titles)] for name, row in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw(axes: Axes, race: Race, rows: Rows) -> None:
    for place, title in enumerate(race.titles.values()):
        speeds = [row[title].peer / row[title].libops for row in rows.values()]
        bars = axes.bar([i + (place - 1) * 0.28 for i in range(len(rows))], speeds, 0.28, label=title)
        axes.bar_label(bars, fmt="%.1f", fontsize="x-small")
    axes.axhline(1, color="grey", linewidth=1)
    axes.set_xticks(range(len(rows)), [name.replace(", ", "\n") for name in rows], fontsize="x-small")
    axes.set_title(f"{race.machine}, against {race.peer}")
    axes.margins(y=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="x-small", loc="upper left", ncols=3)


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "libops"})
    figure, all_axes = plt.subplot_mosaic("000;112", figsize=(13, 6.5), layout="constrained")
    for number, race in enumerate(RACES):
        rows = rows_of(race)
        replace_tables(TOP / "docs/models.md", table(race, rows), heading(race))
        if str(number) in all_axes:
            draw(all_axes[str(number)], race, rows)
    figure.supylabel("speed of libops", fontsize="medium")
    figure.savefig(HERE / "models.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
