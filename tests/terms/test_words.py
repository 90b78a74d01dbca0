import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import oddsmith
from oddsmith import OddsmithWarning
from oddsmith.result.result import result_of
from oddsmith.terms.reader import Reader
from tests.samples import credit

SCRIPTS = {
    "latin": (
        ["win", "prize", "cash!"],
        ["lunch", "mum", "later"],
        ["the", "you", "now", "to"],
        " ",
    ),
    "devanagari": (["इनाम", "जीतें"], ["खाना", "माँ"], ["आप", "अभी", "के", "लिए"], " "),
    "chinese": (["中奖", "现金"], ["午饭", "妈妈"], ["你的", "现在", "我们", "今天"], ""),
}


def messages(script="latin", rows=200, seed=0):
    spam, ham, neutral, space = SCRIPTS[script]
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.3
    texts = [space.join(random.choice((spam if each else ham) + neutral, 7)) for each in y]
    return pd.DataFrame({"message": texts, "hour": random.integers(24, size=rows), "y": y})


@pytest.mark.parametrize("script", SCRIPTS)
def test_free_text_is_recognised_in_any_script(script, tmp_path):
    with pytest.warns(OddsmithWarning, match="Free text") as caught:
        model = oddsmith.fit(messages(script), "y")
    model.save(tmp_path / "model.json")
    new = messages(script, seed=1)
    assert (len(caught), model.method, model.names[-1]) == (1, "penalized", "hour")
    assert model.evaluate(new).auc > 0.98
    assert (
        oddsmith.load(tmp_path / "model.json").predict_proba(new).equals(model.predict_proba(new))
    )


def test_the_features_are_tf_idf_as_scikit_learn_counts_it():
    data = messages().drop_duplicates("message")
    term = result_of(oddsmith.fit(data, formula="y ~ text(message)", l2=1e-3)).schema.terms[0]
    runs = [CountVectorizer(min_df=2, analyzer="char_wb", ngram_range=(n, n)) for n in (2, 4)]
    counts = [
        each.fit_transform(data.message).toarray() for each in (CountVectorizer(min_df=2), *runs)
    ]
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(np.hstack(counts)).toarray()
    found = term.encode(Reader(oddsmith.read(data))).matrix.toarray()
    assert found.shape == expected.shape
    np.testing.assert_allclose(found @ found.T, expected @ expected.T)  # In any order of columns.


def test_only_words_of_ten_distinct_texts_are_saved(tmp_path):
    data = messages()
    data.loc[:8, "message"] += " ninefold"
    data.loc[10:19, "message"] += " tenfold"
    data.loc[20:40, "message"] = "my password is swordfish"
    model = oddsmith.fit(data, "y", l2=1e-3)
    model.update(data[:9]).save(tmp_path / "model.json")
    saved = (tmp_path / "model.json").read_text()
    assert "tenfold" in saved
    assert not any(word in saved for word in ("ninefold", "password", "swordfish"))
    assert model.explain({"message": "ninefold", "hour": 1})["message[ninefold]"][0]


@pytest.mark.parametrize(
    "disguised",
    [
        "w\u200bi\u200dn p\xadri\u2060ze \ufeffcash!\U000e0041",
        "\uff37\uff29\uff2e \U0001d429\U0001d42bize ca\u017fh!",
        "w\u0456n \u0420R\u0399Z\u0415 \u0441\u0430sh!",
        "win\xa0\n prize\u3000cash!",
    ],
)
def test_hidden_and_look_alike_characters_change_nothing(disguised):
    model = oddsmith.fit(messages(), formula="y ~ text(message)", l2=1e-3)
    plain, other = model.predict_log_odds({"message": ["win prize cash!", disguised]})
    assert plain == other == pytest.approx(model.predict_log_odds({"message": disguised})[0])


def test_a_script_without_spaces_is_explained_in_short_runs():
    model = oddsmith.fit(messages("chinese"), formula="y ~ text(message)", l2=1e-3)
    new = {"message": ["我们今天中奖现金你的午饭"]}
    parts = model.explain(new).iloc[0]
    assert parts.sum() == pytest.approx(model.predict_log_odds(new)[0])
    assert {len(name) for name in parts.index[1:]} == {len("message[中奖]")}
    assert parts["message[中奖]"] > 0 > parts["message[午饭]"]


@pytest.mark.parametrize("repeats", [1, 20])
def test_one_record_scores_as_a_table_does(repeats):
    data = messages().assign(message=lambda rows: (rows.message + " ") * repeats)
    model = oddsmith.fit(data, "y", l2=1e-3)
    rows = pd.concat([data[:5], data[:3].assign(message=["", "?!", "\ud55c 中奖 é"])])
    found = [model._record_scorer(record)[0] for record in rows.to_dict("records")]
    np.testing.assert_allclose(found, model.predict_log_odds(rows))


def test_new_words_and_empty_texts_are_scored():
    model = oddsmith.fit(messages(), formula="y ~ text(message)", l2=1e-3)
    log_odds = model.predict_log_odds({"message": ["", None, "ω", "WIN", "win"]})
    assert log_odds[:3].tolist() == [model.estimates[0]] * 3
    assert log_odds[3] == log_odds[4] > log_odds[0]


def test_the_summary_shows_the_telling_words():
    lines = str(oddsmith.fit(messages(), "y", l2=1e-3)).splitlines()
    shown = [line.split()[0] for line in lines if line.startswith("  [")]
    assert len(lines) < 40
    assert set(shown[:3]) == {"[win]", "[prize]", "[cash]"}


def test_long_labels_and_peoples_names_are_not_free_text():
    names = [f"Family{row}, Dr. Given {row}" for row in range(1000)]
    model = oddsmith.fit(credit().assign(Name=names), "creditability")
    assert model.method == "ml"
    assert "Left out 'Name'" in str(model)
