"""Draws the picture of docs/flexible.md: `python docs/pictures/effects.py`."""

from pathlib import Path

import oddsmith

HERE = Path(__file__).parent

if __name__ == "__main__":
    model = oddsmith.fit(HERE.parents[1] / "examples" / "rotterdam.csv", "relapse", flexible=True)
    oddsmith.plots.effects(model, most=6).savefig(HERE / "effects.png", dpi=80)
