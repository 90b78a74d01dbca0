"""Checks on public data that the project does not carry. Every fifth row is held out."""

from pathlib import Path

import oddsmith

DATA = Path(__file__).parent.parent.parent / "shared" / "data"


def split(name, folder, header):
    """The file's own lines, so that it is read as it was published."""
    lines = (DATA / name).read_bytes().splitlines(keepends=True)
    top, rows = lines[:header], lines[header:]
    train, test = folder / "train", folder / "test"
    train.write_bytes(b"".join(top + [row for place, row in enumerate(rows) if place % 5 != 4]))
    test.write_bytes(b"".join(top + rows[4::5]))
    return train, test


def test_bank(tmp_path):
    assert oddsmith.fit(DATA / "bank.csv", "y").rows == 4521
    train, test = split("bank.csv", tmp_path, header=1)
    assert oddsmith.fit(train, "y").evaluate(test).auc >= 0.89
