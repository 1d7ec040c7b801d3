import json

import numpy as np
import pytest
from scipy.sparse import load_npz
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from indexer.errors import IndexerError, UsageError
from indexer.scoring import SCORINGS
from indexer.toolkit import npz
from indexer.toolkit.results import Vectors
from tests.toolkit.material import numbered, reference_weights, whole_text


def assert_same(ours, theirs):
    assert ours.shape == theirs.shape
    assert abs(ours - theirs).max() < 1e-9


def test_a_vector_follows_each_write_as_a_refit_does(make):
    index, live = make(), {}
    for doc_id, text in [("a", "ant bee"), ("b", "bee cow"), ("a", "cow dog")]:
        index.upsert([{"id": doc_id, "text": text}])
        live[doc_id] = text
        refitted = TfidfVectorizer().fit(live.values())
        row = refitted.transform([live["a"]]).toarray()[0]
        expected = {term: weight for term, weight in zip(refitted.get_feature_names_out(), row, strict=True) if weight}
        assert index.vectors([live["a"] + " unheard"], "sklearn").row(0) == pytest.approx(expected, abs=1e-9)
        assert index.matrix("sklearn").row(0) == pytest.approx(expected, abs=1e-9)


def test_export_after_updates_and_deletes_equals_a_refitted_vectorizer(churned, tmp_path):
    *indexes, live = churned
    refitted = TfidfVectorizer(analyzer=indexes[0].analyze)
    expected = refitted.fit_transform([whole_text(live[doc_id]) for doc_id in sorted(live)])
    for index in indexes:
        report = index.export(file := tmp_path / "matrix.npz", "sklearn")
        assert_same(load_npz(file), expected)
        assert (report.documents, report.terms, report.entries) == (*expected.shape, expected.nnz)
        with np.load(file, allow_pickle=False) as arrays:
            assert json.loads(arrays["vocabulary"].tobytes()) == list(refitted.get_feature_names_out())
            assert json.loads(arrays["ids"].tobytes()) == sorted(live)
        assert_same(Vectors.load(file).to_scipy(), expected)


@pytest.mark.parametrize("scoring", SCORINGS)
def test_weights_are_the_scorings(english, scoring):
    index, texts = english
    weights, matrix = reference_weights(scoring, texts), index.matrix(scoring)
    for row in range(0, len(texts), 40):
        assert matrix.row(row) == pytest.approx(weights(texts[int(matrix.ids[row][1:])]), abs=1e-12)
    asked = ["the quokka of the file", "", texts[3]]
    assert index.vectors(asked, scoring).plain().vectors == [pytest.approx(weights(text)) for text in asked]


def test_a_given_vocabulary_fixes_the_columns(english):
    index, texts = english
    columns, asked = ["the", "quokka", "file", "path"], ["file quokka the file other"]
    refitted = TfidfVectorizer(analyzer=index.analyze, vocabulary=columns).fit(texts)
    assert_same(index.vectors(asked, "sklearn", vocabulary=columns).to_scipy(), refitted.transform(asked))
    with pytest.raises(UsageError, match="twice"):
        index.vectors(asked, vocabulary=["a", "a"])


def test_one_long_term_and_id_do_not_pad_the_others(make, tmp_path):
    long = {"id": "鍵" * 512, "text": "x" * 1_000_000}
    make([*numbered(f"word{number}" for number in range(2_000)), long]).export(file := tmp_path / "no-suffix")
    assert file.stat().st_size < 1_200_000
    loaded = Vectors.load(file)
    assert (loaded.ids[-1], list(loaded.row(-1))) == (long["id"], [long["text"]])


def test_a_failed_export_keeps_the_old_file(english, tmp_path, monkeypatch):
    def fill_the_disk(_matrix, output):
        output.write(b"half")
        raise OSError(28, "No space left on device")

    (file := tmp_path / "matrix.npz").write_bytes(b"old")
    monkeypatch.setattr(npz, "write", fill_the_disk)
    with pytest.raises(IndexerError, match="No space left"):
        english[0].export(file)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(UsageError, match="not a whole file"):
        Vectors.load(file)
    for target in (tmp_path, tmp_path / "absent" / "matrix.npz"):
        with pytest.raises(UsageError, match="regular file"):
            english[0].export(target)


def test_the_transformer_keeps_its_columns_while_the_idf_moves(make):
    texts = ["ant bee", "bee cow", "cow dog bee"]
    index = make(numbered(texts))
    with pytest.raises(NotFittedError):
        index.vectorizer().transform(texts)
    vectorizer = index.vectorizer().fit(None)
    assert_same(vectorizer.transform(texts), TfidfVectorizer().fit_transform(texts))

    index.upsert([{"id": "d0", "text": "elk bee"}, {"id": "new", "text": "dog"}])
    columns, now = ["ant", "bee", "cow", "dog"], ["elk bee", *texts[1:], "dog"]
    assert list(vectorizer.get_feature_names_out()) == columns
    assert_same(vectorizer.transform(texts), TfidfVectorizer(vocabulary=columns).fit(now).transform(texts))
    assert list(vectorizer.fit(None).get_feature_names_out()) == ["bee", "cow", "dog", "elk"]
    assert list(clone(vectorizer).set_params(min_df=2).fit(None).get_feature_names_out()) == ["bee", "cow", "dog"]


def test_the_transformer_classifies_in_a_pipeline_as_scikit_learns_own_does(english):
    index, texts = english
    labels = ["return" in text.lower() for text in texts]
    pipeline = make_pipeline(index.vectorizer(), LogisticRegression(C=100))
    features = TfidfVectorizer(analyzer=index.analyze).fit_transform(texts)
    expected = cross_val_score(LogisticRegression(C=100), features, labels, cv=2)
    assert cross_val_score(pipeline, texts, labels, cv=2) == pytest.approx(expected)
    assert min(expected) > 0.8
