"""What an anonymised table is still worth, and which guarantees it has."""

from itertools import combinations

import numpy as np
from scipy import sparse

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.data.cohort import Indices, Matrix
from bench.plugins.ehr.guarantees import achieved
from bench.plugins.ehr.stages.anonymize import Anonymized


@metric(
    on="release",
    better="lower",
    range=(0, np.inf),
    also={"suppressed": Measure("lower", (0, 1), summary="Share of the rows that were dropped.")},
)
def information_loss(data: Anonymized) -> list[Score]:
    """How far a quasi-identifier's cell is from the truth, from 0 (exact) to 1 (as far as `*` or a dropped row).

    The distance is to a value drawn evenly from those that the cell stands for; columns count equally.
    """
    if data.release.synthetic:
        return [Score.undefined("its rows are no one's", name) for name in ("information_loss", "suppressed")]
    kept = data.release.frame.index.to_numpy()
    losses = []
    for name in data.members.quasi:
        column = data.published.columns[name]
        gaps, truth = column.gaps(), column.positions(data.members.frame[name])
        if (blank := gaps.mean(axis=0)[truth]).any():
            lost = blank.copy()
            lost[kept] = (sparse.csr_array(column.spread) @ gaps)[column.label_of_row, truth[kept]]
            losses.append(lost.sum(dtype=float) / blank.sum(dtype=float))
    rows = len(data.members)
    return [Score(float(np.mean(losses or [0])), rows), Score(1 - len(kept) / rows, rows, "suppressed")]


@metric(on="release", better="lower", range=(0, 1))
def marginal_error(data: Anonymized) -> Score:
    """Mean total variation distance between the true and the published cross-tables of two columns."""
    columns = data.published.columns
    if len(columns) < 2:
        return Score.undefined("the table has one column")
    truth = {name: column.positions(data.members.frame[name]) for name, column in columns.items()}
    errors = []
    for (one, first), (other, second) in combinations(columns.items(), 2):
        real = _cross_table(truth[one], truth[other], (len(first.values), len(second.values)))
        labels = _cross_table(first.label_of_row, second.label_of_row, (len(first.covers), len(second.covers)))
        errors.append(np.abs(first.spread.T @ (labels @ second.spread) - real).sum() / 2)
    return Score(float(np.mean(errors)), len(data.members))


@metric(
    on="release",
    better="higher",
    range=(0, 1),
    also={
        "downstream_auc": Measure("higher", (0, 1), summary="The same model's AUC for the commonest class."),
        "majority_accuracy": Measure("neither", (0, 1), summary="Accuracy of always naming the commonest class."),
    },
)
def downstream_accuracy(data: Anonymized) -> list[Score]:
    """Accuracy on outsiders' exact rows of a logistic regression that learnt the target from the published table."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    published, target = data.published, data.members.target
    if not target:
        names = ("downstream_accuracy", "downstream_auc", "majority_accuracy")
        return [Score.undefined("the table has no target column", name) for name in names]
    features = {name: column for name, column in published.columns.items() if name != target}
    train = sparse.hstack([sparse.csr_array(column.spread)[column.label_of_row] for column in features.values()])
    test = sparse.hstack(
        [
            sparse.eye_array(len(c.values), format="csr")[c.positions(data.outsiders.frame[n])]
            for n, c in features.items()
        ]
    )
    labels, truth = published.frame[target].to_numpy(), data.outsiders.frame[target].to_numpy()
    classes = np.unique(labels)
    chances = np.ones((len(truth), 1))
    if len(classes) > 1:
        chances = LogisticRegression(max_iter=1000).fit(train, labels).predict_proba(test)
    commonest = data.members.frame[target].mode()[0]
    is_commonest = truth == commonest
    auc = Score.undefined("the outsiders have one class", "downstream_auc")
    if is_commonest.any() and not is_commonest.all():
        auc = Score(roc_auc_score(is_commonest, chances @ (classes == commonest)), len(truth), "downstream_auc")
    accuracy = (classes[chances.argmax(axis=1)] == truth).mean()
    return [Score(accuracy, len(truth)), auc, Score(is_commonest.mean(), len(truth), "majority_accuracy")]


@metric(
    on="release",
    better="neither",
    also={
        "l_achieved": Measure("neither", summary="Smallest exp(entropy) of the secret in a class or bucket."),
        "t_achieved": Measure("neither", summary="Largest distance of one's secrets from the table's."),
        "epsilon_claimed": Measure("neither", summary="The method's ε, which no output can confirm."),
    },
)
def k_achieved(data: Anonymized) -> list[Score]:
    """Size of the smallest class, counted on the published table by code that no defense uses."""
    found, rows = achieved(data.release, data.members), len(data.published)
    scores = [
        Score(found[name], rows, f"{name}_achieved")
        if name in found
        else Score.undefined("the table has no sensitive column", f"{name}_achieved")
        for name in "klt"
    ]
    if (epsilon := data.release.guarantees.get("epsilon")) is None:
        return [*scores, Score.undefined("it makes no claim of differential privacy", "epsilon_claimed")]
    return [*scores, Score(epsilon, 1, "epsilon_claimed")]


def _cross_table(first: Indices, second: Indices, shape: tuple[int, int]) -> Matrix:
    return sparse.csr_array((np.full(len(first), 1 / len(first)), (first, second)), shape=shape)
