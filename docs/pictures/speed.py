"""Draws the first table of docs/performance.md as a chart: `python docs/pictures/speed.py`."""

from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).resolve().parent

table = (HERE.parent / "performance.md").read_text().split("\n| Workload")[1].split("\n\n")[0]
rows = [[cell.strip(" `") for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
ratios = [float(row[5]) for row in rows]

figure = Figure(figsize=(7, 3.2), layout="constrained")
ax = figure.subplots()
colors = ["#1f5f8b" if ratio > 1 else "#b5542b" for ratio in ratios]
bars = ax.barh([row[0] for row in rows], ratios, color=colors)
ax.bar_label(bars, [f"{row[5]}, {row[2]}" for row in rows], padding=4, backgroundcolor="white")
ax.axvline(1, color="grey", linewidth=0.8, zorder=0)
ax.set(xlabel="times as fast as the fastest peer", xlim=(0, 1.25 * max(ratios)))
ax.invert_yaxis()
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(HERE / "speed.png", dpi=110)
