"""Dimension-wise prediction: each code from all others, learnt on real and on synthetic rows, tested on real ones.

The study gives no settings, so the models keep scikit-learn's defaults, except for what the parameters
here say. The SVM is linear. A code that is constant in the training rows is predicted as that constant,
and F1 is 0 where it is neither held nor predicted.
"""

import hashlib
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.compute.logistic import predict_each_column
from bench.plugins.ehr.contracts import Synthesis
from bench.plugins.ehr.data.cohort import Floats, Indices, Matrix, binary, holders
from bench.plugins.ehr.metrics.agreement import correlation, points, rmse

Limit = Annotated[int, (0, 1e9)]
"""0 stands for all."""
_COMMON = 0.01
_REMEMBERED = 32
_known: dict[tuple[object, ...], Floats] = {}


def _measures(model: str) -> dict[str, Measure]:
    return {
        f"{model}_rmse": Measure("lower", (0, 1), summary="Root mean squared error between the same F1 scores."),
        f"{model}_f1": Measure("higher", (0, 1), summary="Their mean when learnt on synthetic patients."),
        f"{model}_f1_real": Measure("neither", (0, 1), summary="Their mean when learnt on the training patients."),
    }


@metric(
    on="synthetic",
    better="higher",
    range=(-1, 1),
    also={
        **_measures("prediction"),
        "prediction_f1_ratio": Measure("higher", (0, np.inf), summary="prediction_f1 over prediction_f1_real."),
        "prediction_f1_ratio_common": Measure("higher", (0, np.inf), summary="The same for codes held by 1% or more."),
    },
)
def prediction_cc(data: Synthesis) -> list[Score]:
    """Correlation over all codes of logistic regression's F1, learnt on real and on synthetic patients."""
    real, synthetic = (_f1_of_all(rows, data.test) for rows in (data.real, data.synthetic))
    common = _common_codes(data)
    return [
        *_compare(real, synthetic, "prediction"),
        _ratio(real, synthetic, "prediction_f1_ratio"),
        _ratio(real[common], synthetic[common], "prediction_f1_ratio_common"),
    ]


@metric(on="synthetic", better="higher", range=(-1, 1), also=_measures("forest"))
def forest_cc(
    data: Synthesis, *, columns: Limit = 10, rows: Limit = 3000, trees: Annotated[int, (1, 1e4)] = 10
) -> list[Score]:
    """The same for a random forest, on seeded samples of `rows` patients and of `columns` codes held by 1% or more."""
    from sklearn.ensemble import RandomForestClassifier

    return _sampled(data, RandomForestClassifier(trees, random_state=0), columns, rows, "forest")


@metric(on="synthetic", better="higher", range=(-1, 1), also=_measures("svm"))
def svm_cc(data: Synthesis, *, columns: Limit = 20, rows: Limit = 10_000) -> list[Score]:
    """The same for a linear SVM, on seeded samples of `rows` patients and of `columns` codes held by 1% or more."""
    from sklearn.svm import LinearSVC

    return _sampled(data, LinearSVC(random_state=0), columns, rows, "svm")


def f1_scores(predicted: Matrix, truth: Matrix) -> Floats:
    hits = binary(truth).multiply(predicted).sum(axis=0)
    return 2 * hits / np.maximum(predicted.sum(axis=0) + holders(truth), 1)


def _f1_of_all(train: Matrix, test: Matrix) -> Floats:
    return _remembered(lambda: f1_scores(predict_each_column(train, test), test), "logistic", train, test)


def _sampled(data: Synthesis, model: Any, columns: int, rows: int, name: str) -> list[Score]:
    codes = data.rng().permutation(_common_codes(data))[:columns] if columns else np.arange(data.real.shape[1])
    if not len(codes) or data.real.shape[1] < 2:
        return [Score.undefined("too few codes are common", measure) for measure in (f"{name}_cc", *_measures(name))]
    real, synthetic, test = (
        side[data.rng().permutation(side.shape[0])[: rows or None]] for side in (data.real, data.synthetic, data.test)
    )

    def scores(train: Matrix) -> Floats:
        return _remembered(lambda: _f1_of(model, train, test, codes), repr((model, codes.tolist())), train, test)

    return _compare(scores(real), scores(synthetic), name)


def _f1_of(model: Any, train: Matrix, test: Matrix, codes: Indices) -> Floats:
    predictions = []
    by_column, test_by_column = train.astype(np.float32).tocsc(), test.astype(np.float32).tocsc()
    for code in codes:
        has = by_column[:, [code]].toarray()[:, 0] > 0
        others = np.delete(np.arange(train.shape[1]), code).astype(np.int32)
        if has.all() or not has.any():
            predictions.append(np.full(test.shape[0], has[0]))
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Liblinear failed to converge")
            predictions.append(model.fit(by_column[:, others], has).predict(test_by_column[:, others]))
    return f1_scores(sparse.csr_array(np.column_stack(predictions)), test[:, codes])


def _remembered(compute: Callable[[], Floats], model: str, *matrices: Matrix) -> Floats:
    """Every generator is compared with the same real side, so a worker keeps the latest results by content."""
    parts = [
        np.ascontiguousarray(part) for rows in matrices for part in (rows.shape, rows.indptr, rows.indices, rows.data)
    ]
    key = (model, *(hashlib.blake2b(part.data).digest() for part in parts))
    _known[key] = _known.pop(key) if key in _known else compute()
    if len(_known) > _REMEMBERED:
        del _known[next(iter(_known))]
    return _known[key]


def _common_codes(data: Synthesis) -> Indices:
    return np.flatnonzero(holders(data.real) >= _COMMON * data.real.shape[0])


def _compare(real: Floats, synthetic: Floats, model: str) -> list[Score]:
    return [
        correlation(real, synthetic, "F1 scores", f"{model}_cc", points(real, synthetic)),
        rmse(real, synthetic, f"{model}_rmse"),
        Score(synthetic.mean(), len(real), f"{model}_f1"),
        Score(real.mean(), len(real), f"{model}_f1_real"),
    ]


def _ratio(real: Floats, synthetic: Floats, name: str) -> Score:
    if not real.any():
        return Score.undefined("no code can be predicted from the real patients", name)
    return Score(synthetic.mean() / real.mean(), len(real), name)
