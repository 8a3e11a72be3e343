"""Each patient as a whole."""

from typing import Annotated

import numpy as np
from scipy import sparse, stats

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.contracts import Synthesis
from bench.plugins.ehr.data.cohort import holders, lengths, record_keys

_STATISTICS = {
    "total_per_patient": "Mean sum of a synthetic patient's cells.",
    "total_min": "Smallest such sum.",
    "total_max": "Largest such sum.",
    "codes_p70": "70th percentile of distinct codes per patient.",
    "prevalence_p90": "90th percentile of the codes' prevalence.",
}


@metric(
    on="synthetic",
    better="neither",
    also={
        "codes_per_patient_distance": Measure(
            "lower", (0, np.inf), summary="Earth mover's distance between real and synthetic codes per patient."
        ),
        **{name: Measure("neither", summary=summary) for name, summary in _STATISTICS.items()},
    },
)
def codes_per_patient(data: Synthesis) -> list[Score]:
    """Mean count of distinct codes that a synthetic patient has; `copy` shows the training patients' statistics."""
    rows = data.synthetic
    patients, totals = rows.shape[0], rows.sum(axis=1)
    values = {
        "codes_per_patient": lengths(rows).mean(),
        "codes_per_patient_distance": stats.wasserstein_distance(lengths(data.real), lengths(rows)),
        "total_per_patient": totals.mean(),
        "total_min": totals.min(),
        "total_max": totals.max(),
        "codes_p70": np.percentile(lengths(rows), 70),
        "prevalence_p90": np.percentile(holders(rows), 90) / patients,
    }
    return [Score(float(value), patients, name) for name, value in values.items()]


@metric(on="synthetic", better="lower", range=(0, 1))
def detection_auc(
    data: Synthesis, *, patients: Annotated[int, (4, 1e9)] = 5000, trees: Annotated[int, (1, 1e4)] = 40
) -> Score:
    """AUC of boosted trees that tell synthetic from unseen real patients; 0.5 means that they cannot.

    The trees see the 60 commonest codes, the count of codes and their mean rarity. They learn on one
    half of the patients and are judged on the other.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    rng = data.rng()
    size = min(patients, data.test.shape[0], data.synthetic.shape[0])
    if size < 4:
        return Score.undefined("it needs 4 unseen real patients and 4 synthetic ones")
    sides = [rows[rng.choice(rows.shape[0], size, replace=False)] for rows in (data.test, data.synthetic)]
    rows, is_synthetic = sparse.vstack(sides, format="csr"), np.arange(2 * size) >= size
    # Frequencies from the training rows would give a generator away for having learnt from them.
    held = holders(rows)
    rarity = (rows > 0) @ -np.log(held.clip(min=1) / len(is_synthetic)) / lengths(rows).clip(min=1)
    common = rows[:, np.argsort(-held, kind="stable")[:60]].toarray()
    features = np.column_stack([common, lengths(rows), rows.sum(axis=1), rarity])
    learning = np.arange(2 * size) % size < size // 2
    model = HistGradientBoostingClassifier(
        max_iter=trees, learning_rate=0.2, min_samples_leaf=min(20, size // 4), early_stopping=False, random_state=0
    ).fit(features[learning], is_synthetic[learning])
    return Score(
        roc_auc_score(is_synthetic[~learning], model.decision_function(features[~learning])), (~learning).sum()
    )


@metric(
    on="synthetic",
    better="lower",
    range=(0, 1),
    also={"copy_rate_chance": Measure("neither", (0, 1), summary="Share of training patients equal to another one.")},
)
def copy_rate(data: Synthesis) -> list[Score]:
    """Share of synthetic patients with exactly a training patient's codes; short records match by chance."""
    keys, counts = np.unique(record_keys(data.real), return_counts=True)
    copied = np.isin(record_keys(data.synthetic), keys)
    return [
        Score(copied.mean(), len(copied)),
        Score(counts[counts > 1].sum() / counts.sum(), counts.sum(), "copy_rate_chance"),
    ]
