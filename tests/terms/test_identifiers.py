import uuid
from itertools import product

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.result.result import result_of

ROWS = np.arange(300)
THRICE = ROWS // 3
PEOPLE = list(
    product(
        ["Mary", "Kwame", "John", "Ingrid", "Priya", "Tariq", "Bronwen", "Luis", "Keiko", "Sven"],
        ["Okafor", "Smith", "Novak", "Tanaka", "Silva", "Haddad", "Berg", "Rossi", "Roy", "Cho"],
    )
)


def table(name, values):
    random = np.random.default_rng(0)
    return pd.DataFrame({name: values, "z": random.normal(size=300), "y": random.normal(size=300)})


def each_thrice(spell):
    return [spell(int(number)) for number in THRICE]


def by_name(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("V1", ROWS + 1),
        ("Unnamed: 0", ROWS % 150),
        ("APP_ID_PREV", 7 * ROWS + 5000),
        ("ACCTNUM", 10**8 + 7919 * ROWS),
        ("Subject", 300 + ROWS // 20),
        ("schoolid", ROWS // 6),
        ("household_id", np.where(ROWS % 9, THRICE, np.nan)),
        ("phone", 4155550000 + 13 * THRICE),
        ("who", each_thrice(lambda n: f"K{n:05}")),
        ("contact", each_thrice(lambda n: f"someone.{n % 6}@example.org")),
        ("reach", each_thrice(lambda n: f"(415) 555-{n:04}")),
        ("token", each_thrice(lambda n: str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))))),
        ("owner", each_thrice(lambda n: " ".join(PEOPLE[n]))),
        ("holder", ["{1}, Mr. {0}".format(*PEOPLE[n % 100]) + "e" * (n // 100) for n in ROWS]),
        ("Surname", each_thrice(lambda n: PEOPLE[n][1])),
        ("home", each_thrice(lambda n: f"{n + 1} Mill Lane")),
    ],
    ids=by_name,
)
def test_an_identifier_is_neither_used_nor_kept(name, values, tmp_path):
    model = oddsmith.fit(table(name, values), "y")
    model.save(tmp_path / "model.json")
    assert model.names == ["Intercept", "z"]
    if isinstance(values[4], str):
        assert values[4] not in (tmp_path / "model.json").read_text() + str(model)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("hours", ROWS + 1),
        ("x", ROWS + 1),
        ("X", ROWS + 1700),
        ("year", ROWS + 1700),
        ("lipid", ROWS + 90),
        ("paid", ROWS),
        ("loan", 500 + 37 * ROWS),
        ("num_children", ROWS % 12),
        ("customers", THRICE),
        ("emp", THRICE),
        ("DAYS_ID_PUBLISH", -ROWS),
        ("user_id_count", THRICE),
        ("order_number", ROWS % 15),
        ("store_id", ROWS % 6),
        ("site", [f"S{n % 8:04}" for n in ROWS]),
        ("customer", ["new", "returning"] * 150),
        ("product_name", [f"Blend {'ABCDEFGHIJKL'[n % 12]}" for n in ROWS]),
        ("diagnosis", [f"E{100 + n % 40}" for n in ROWS]),
        ("town", [f"{['North', 'Port', 'New'][n % 3]} {PEOPLE[n % 10][1]}" for n in ROWS]),
        ("income", [f"{n % 5 + 1}000-{n % 5 + 1}999" for n in ROWS]),
    ],
    ids=by_name,
)
def test_an_ordinary_predictor_is_kept(name, values):
    assert oddsmith.fit(table(name, values), "y").names[1].startswith(name)


def test_a_repeated_identifier_is_offered_as_a_cluster_and_can_be_asked_for():
    data = table("patient_id", ROWS // 10)
    assert "cluster='patient_id'" in " ".join(oddsmith.fit(data, "y").notes)
    assert result_of(oddsmith.fit(data, "y", cluster="patient_id")).settings.clusters == 30
    assert len(oddsmith.fit(data, "y", categorical="patient_id", l2=0).names) == 31
    assert "patient_id" in oddsmith.fit(data, formula="y ~ . + patient_id").names
