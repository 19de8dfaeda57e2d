"""Draws speed.svg, and rewrites the README's table, from cpu.csv and gpu.csv beside this file. Needs matplotlib.

The two files are what `make bench` writes.
"""

import csv
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

HERE = Path(__file__).parent
README = HERE.parent.parent / "README.md"
TINY = ("1x64x64", "16x16x16")  # these time the call, not the kernel
RANGES = {"m = 1": range(1, 2), "2 to 16": range(2, 17), "17 and up": range(17, sys.maxsize)}

Points = list[tuple[int, float]]  # for each layer, its rows and the peer's time over libops's


def read(name: str) -> list[list[str]]:
    lines = (HERE / name).read_text("utf-8-sig").splitlines()
    return list(csv.reader(line for line in lines if line and not line.startswith("#")))


def on_cpu(ours: str, peer: str) -> Points:
    times = {(work, who): float(time) for work, threads, who, time in read("cpu.csv") if threads == "1"}
    return [
        (int(work.split("x")[0]), times[work, peer] / time)
        for (work, who), time in times.items()
        if who == ours and (work, peer) in times and work not in TINY
    ]


def on_gpu(dtype: str) -> Points:
    return [
        (int(row[2]), float(row[6]) / float(row[5])) for row in read("gpu.csv") if row[:2] == ["constant", dtype]
    ]


def table_row(title: str, points: Points) -> str:
    groups = [[speed for m, speed in points if m in rows] for rows in RANGES.values()]
    if not all(groups):
        sys.exit(f"chart.py: rows are missing for '{title}'; run the whole benchmark, with its peers")
    cells = [f"{geometric_mean(group):.2f}x" for group in groups]
    return f"| {title} | {' | '.join(cells)} | {min(speed for _, speed in points):.2f}x |\n"


def draw(axes: Axes, title: str, series: dict[str, Points]) -> None:
    for place, (label, points) in enumerate(series.items()):
        aside = 1.12 ** (place - (len(series) - 1) / 2)  # so that one series does not hide another
        axes.scatter([m * aside for m, _ in points], [speed for _, speed in points], s=14, alpha=0.7, label=label)
    axes.axhline(1, color="grey", linewidth=1)
    axes.set(title=title, xlabel="rows, m", xscale="log", yscale="log")
    axes.set_xticks(rows := [1, 4, 16, 64, 256, 1024], map(str, rows))
    axes.set_yticks(speeds := [0.8, 1, 1.5, 2, 3, 4, 6], [f"{speed}x" for speed in speeds])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="small", loc="upper right")


def main() -> None:
    panels = {
        "CPU": {
            "f32, against OpenBLAS": on_cpu("libops NK", "openblas NK"),
            "f32, against oneDNN": on_cpu("libops NK", "onednn NK"),
            "f32, against oneDNN, both packed": on_cpu("libops packed", "onednn packed"),
        },
        "GPU": {f"{dtype}, against cuBLASLt": on_gpu(dtype) for dtype in ("bf16", "f32")},
    }
    head = f"| Speed of libops | {' | '.join(RANGES)} | Worst layer |\n|---|--:|--:|--:|--:|\n"
    rows = [table_row(f"{device}, {name}", panels[device][name]) for device in panels for name in panels[device]]
    text, count = re.subn(
        r"^\| Speed of libops .*\n(\|.*\n)+", head + "".join(rows), README.read_text("utf-8"), flags=re.M
    )
    if count != 1:
        sys.exit("chart.py: the README must have one table headed 'Speed of libops'")

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "libops"})  # small, and the same each time
    figure, both = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for axes, (device, series) in zip(both, panels.items(), strict=True):
        draw(axes, device, series)
    both[0].set_ylabel("speed of libops")
    figure.savefig(HERE / "speed.svg", metadata={"Date": None})
    README.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
