import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import oddsmith
from oddsmith import OddsmithWarning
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
    term = oddsmith.fit(data, formula="y ~ text(message)", l2=1e-3).schema.terms[0]
    words = CountVectorizer(min_df=2).fit(data.message)
    runs = CountVectorizer(min_df=2, analyzer="char_wb", ngram_range=(2, 5)).fit(data.message)
    counts = np.hstack([each.transform(data.message).toarray() for each in (words, runs)])
    assert [*term.words, *term.runs] == [
        *words.get_feature_names_out(),
        *runs.get_feature_names_out(),
    ]
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    np.testing.assert_allclose(term.encode(Reader(oddsmith.read(data))).matrix.toarray(), expected)


def test_what_only_one_text_says_is_not_saved(tmp_path):
    data = messages()
    data.loc[[0, 1], "message"] = "my password is xyzzy"
    oddsmith.fit(data, "y", l2=1e-3).save(tmp_path / "model.json")
    assert "zz" not in (tmp_path / "model.json").read_text()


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
