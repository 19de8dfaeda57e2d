"""Draws speed.svg, and rewrites the measured tables of the README and of performance.md. Needs matplotlib.

The CSV files beside this one are what `make bench` writes.
"""

import csv
import re
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
CPUS = {"EPYC": "cpu.csv", "Xeon": "cpu-xeon.csv"}
TINY = ("1x64x64", "16x16x16")  # these time the call, not the kernel
RANGES = {"m = 1": range(1, 2), "2 to 16": range(2, 17), "17 and up": range(17, sys.maxsize)}
GPU_IN_MEANS = ("constant", "other")
GPU_REMARKS = {"constant": "", "other": "", "variable": " not constant", "k-major": " as [K, N]"}


class Case(NamedTuple):
    name: str  # starts with m
    speed: float  # the peer's time over libops's
    in_means: bool

    @property
    def m(self) -> int:
        return int(self.name.split("x")[0])


def read(name: str) -> list[list[str]]:
    lines = (HERE / name).read_text("utf-8-sig").splitlines()
    return list(csv.reader(line for line in lines if line and not line.startswith("#")))


def on_cpu(cpu: str, ours: str, *peers: str) -> list[Case]:
    """Against whichever peer is fastest on each layer. Only one thread counts in the means."""
    times = {(work, threads, who): float(time) for work, threads, who, time in read(CPUS[cpu])}
    return [
        Case(
            work if threads == "1" else f"{work} on {threads} threads",
            min(times[work, threads, peer] for peer in peers) / time,
            threads == "1",
        )
        for (work, threads, who), time in times.items()
        if who == ours and work not in TINY and all((work, threads, peer) in times for peer in peers)
    ]


def f32_on_cpu(cpu: str) -> list[Case]:
    by_k = on_cpu(cpu, "libops KN", "openblas KN") + on_cpu(cpu, "libops KN", "onednn KN")
    by_n = on_cpu(cpu, "libops NK", "openblas NK", "onednn NK")
    return by_n + [Case(f"{case.name} as [K, N]", case.speed, False) for case in by_k]


def on_gpu(dtype: str) -> list[Case]:
    return [
        Case(f"{m}x{n}x{k}{GPU_REMARKS[section]}", float(theirs) / float(ours), section in GPU_IN_MEANS)
        for section, types, m, n, k, ours, theirs, *_ in read("gpu.csv")
        if section in GPU_REMARKS and types == dtype
    ]


def table_row(title: str, cases: list[Case]) -> str:
    groups = [[case.speed for case in cases if case.in_means and case.m in rows] for rows in RANGES.values()]
    if not all(groups):
        sys.exit(f"chart.py: rows are missing for '{title}'; run the whole benchmark, with its peers")
    means = " | ".join(f"{geometric_mean(group):.2f}x" for group in groups)
    worst = min(cases, key=lambda case: case.speed)
    return f"| {title} | {means} | {worst.speed:.2f}x ({worst.name}) |\n"


def table_pattern(first_cell: str) -> re.Pattern[str]:
    return re.compile(rf"^\| {re.escape(first_cell)}.*\n(?:\|.*\n)+", re.MULTILINE)


def replace_tables(page: Path, source: str, *first_cells: str) -> None:
    """A table is known by how its first cell starts."""
    text = page.read_text("utf-8")
    for cell in first_cells:
        old, new = (table_pattern(cell).findall(where) for where in (text, source))
        if len(old) != 1 or len(new) != 1:
            sys.exit(f"chart.py: {page.name} has {len(old)} tables headed '{cell}', and the data give {len(new)}")
        text = text.replace(old[0], new[0])
    page.write_text(text, "utf-8")


def summary(script: str, *operands: str) -> str:
    return subprocess.check_output(["awk", "-f", TOP / script, *operands], cwd=HERE, text=True)


def draw(axes: Axes, title: str, series: dict[str, list[Case]]) -> None:
    for place, (label, cases) in enumerate(series.items()):
        aside = 1.12 ** (place - (len(series) - 1) / 2)  # so that one series does not hide another
        shown = [case for case in cases if case.in_means]
        axes.scatter(
            [case.m * aside for case in shown], [case.speed for case in shown], s=14, alpha=0.7, label=label
        )
    axes.axhline(1, color="grey", linewidth=1)
    axes.set(title=title, xlabel="rows, m", xscale="log", yscale="log")
    axes.set_xticks(rows := [1, 4, 16, 64, 256, 1024], map(str, rows))
    axes.set_yticks(speeds := [0.125, 0.25, 0.5, 1, 2, 4], [f"{speed}x" for speed in speeds])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="x-small", loc="best")


def main() -> None:
    panels = {
        cpu: {
            "f32, against OpenBLAS or oneDNN": f32_on_cpu(cpu),
            "f32, packed, against oneDNN": on_cpu(cpu, "libops packed", "onednn packed"),
            "bf16, packed, against oneDNN": on_cpu(cpu, "libops bf16 packed", "onednn bf16 packed"),
        }
        for cpu in CPUS
    }
    panels["Xeon"]["bf16, packed, OPS_ISA=amx, against oneDNN"] = on_cpu(
        "Xeon", "libops bf16 packed amx", "onednn bf16 packed"
    )
    panels["H100"] = {f"{dtype}, against cuBLASLt": on_gpu(dtype) for dtype in ("bf16", "f32")}

    head = f"| Speed of libops | {' | '.join(RANGES)} | Worst case |\n|---|--:|--:|--:|---|\n"
    rows = [table_row(f"{device}, {name}", panels[device][name]) for device in panels for name in panels[device]]
    replace_tables(TOP / "README.md", head + "".join(rows), "Speed of libops")
    cpu_files = [operand for cpu, name in CPUS.items() for operand in (f"machine={cpu}", name)]
    summaries = summary("bench/cpu/summary.awk", *cpu_files) + summary("bench/gpu/summary.awk", "gpu.csv")
    tables = "Work on the CPU", "Work on the GPU", "n, k", "Weights of", "Host time"
    replace_tables(TOP / "docs/performance.md", summaries, *tables)

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "libops"})  # small, and the same each time
    figure, all_axes = plt.subplots(1, len(panels), figsize=(11, 3.8), sharey=True, layout="constrained")
    for axes, (device, series) in zip(all_axes, panels.items(), strict=True):
        draw(axes, device, series)
    all_axes[0].set_ylabel("speed of libops")
    figure.savefig(HERE / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
