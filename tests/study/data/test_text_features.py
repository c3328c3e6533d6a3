"""Columns of prose become TF-IDF features, and columns of names, ids and dates do not."""

import uuid

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from edgenoise import study
from edgenoise.study.data import feature_transform
from edgenoise.study.data.feature_transform import FeatureTransform
from edgenoise.study.data.words import word_counts
from support import QUICK, communities

ROWS = 60
TIMES = pd.date_range("2024-01-01", periods=ROWS, freq="173h")
NAMES = [
    f"{first} {last}"
    for first in ("Ada", "Bo", "Cy", "Di", "Ed", "Flo Ann")
    for last in ("Ash", "Birch", "Cole", "Dunn", "Earl", "Fox", "Gray", "Hill", "Ives", "Jay")
]


def fitted(texts):
    cells = pd.DataFrame({"text": texts}, dtype=str)
    return FeatureTransform.fit(cells, "table"), cells


def about(topic, random):
    """Eight words out of the twelve of a topic."""
    return "the " + " ".join(f"topic{topic}word{word}" for word in random.integers(12, size=8))


def texts_on_six_topics():
    random = np.random.default_rng(0)
    return [about(row % 6, random) for row in range(ROWS)]


def test_the_features_are_scikit_learns():
    texts = texts_on_six_topics()
    transform, cells = fitted(texts)
    expected = TfidfVectorizer(sublinear_tf=True, min_df=2, max_df=0.5).fit_transform(texts)
    np.testing.assert_allclose(
        transform.encode(cells, "table").toarray(), expected.toarray(), atol=1e-6
    )
    assert transform.notes(cells) == ("one TF-IDF feature for each word of: text",)


def test_later_text_gets_the_saved_weights_and_unknown_words_give_zeros():
    transform, cells = fitted(texts := texts_on_six_topics())
    saved = FeatureTransform.model_validate_json(transform.model_dump_json())
    later = pd.DataFrame({"text": [f"{texts[3].upper()} unheard", "unheard of", None, "NA"]})
    features = saved.encode(later, "later").toarray()
    np.testing.assert_array_equal(features[0], transform.encode(cells, "table").toarray()[3])
    assert not features[1:].any()
    assert saved.encode(pd.DataFrame({"text": [np.nan]}), "later").nnz == 0


def test_the_vocabulary_keeps_the_commonest_words(monkeypatch):
    monkeypatch.setattr(feature_transform, "MAX_WORDS", 2)
    texts = ["red blue", "red blue pink", "red green", "green blue", "pink teal", "tan grey"]
    assert fitted(texts)[0].kinds[0].words == ["blue", "red"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A p53-like gene, 2024: see https://x.org/a or me@x.org", "p53 like gene see or"),
        ("Cafe\u0301 CAFÉ ﬁne", "café fine"),
        ("Теория графов", "теория графов"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("نظرية المخططات", "نظرية المخططات"),
        ("神经网络GPU模型。", "神经 经网 网络 gpu 模型"),
        ("データの分析", "デー ータ タの の分 分析"),
        ("กราฟ", "กร รา าฟ"),
    ],
)
def test_words_in_any_script(text, words):
    assert word_counts(pd.Series([text]))[0].tolist() == words.split()


@pytest.mark.parametrize("first", ["а", "क", "一"])
def test_prose_in_other_scripts_is_used(first):
    letters = np.random.default_rng(0).integers(12, size=(ROWS, 6, 2)) + ord(first)
    gap = "" if first == "一" else " "
    transform, _ = fitted([gap.join("".join(map(chr, word)) for word in row) for row in letters])
    assert [kind.kind for kind in transform.kinds] == ["words"]


@pytest.mark.parametrize(
    "texts",
    [
        NAMES,
        [f"{last}{first}" for last in "王李张刘陈杨" for first in "伟芳娜敏静丽强磊军洋"],
        [f"user_{row}" for row in range(ROWS)],
        [f"created by user {row}" for row in range(ROWS)],
        [str(uuid.uuid5(uuid.NAMESPACE_DNS, str(row))) for row in range(ROWS)],
        [f"https://site{row % 5}.org/wiki/part{row % 7}/page/{row}" for row in range(ROWS)],
        [f"{name.replace(' ', '.')}@site{len(name)}.org" for name in NAMES],
        TIMES.strftime("%Y-%m-%dT%H:%M:%SZ"),
        TIMES.strftime("%A, %d %B %Y at %I:%M %p"),
        [f"one{row} two{row} three{row}" for row in range(ROWS)],
    ],
    ids=lambda texts: ascii(texts[0]),
)
def test_names_ids_addresses_and_dates_stay_unused(texts):
    transform, cells = fitted(texts)
    assert transform.notes(cells) == ("free text, not used: text",)


def test_a_new_node_is_placed_by_its_text():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(200), "text": [about(n // 10, random) for n in range(200)]})
    settings = {k: v for k, v in QUICK.items() if k != "data.name"} | {"train.iterations": 30}
    result = study.train(settings, data={"edges": communities().T, "features": table})
    topics = range(4, 8)
    new = pd.DataFrame(
        {"id": [f"n{t}" for t in topics], "text": [about(t, random) for t in topics]}
    )
    edges = [("n4", "n5"), ("0", "1"), ("n6", "n6"), ("n7", "n7")]
    found = study.predict(result, nodes=["n6", "n7"], per_node=3, edges=edges, features=new)
    assert [int(target) // 10 for target in found.target] == [6, 6, 6, 7, 7, 7]
