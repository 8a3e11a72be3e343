"""What was read, so that a board shows what its numbers rest on."""

from bench.core.declare import Measure, Score, metric
from bench.plugins.ehr.data.cohort import Cohort


@metric(
    on="cohort",
    better="neither",
    also={
        "codes": Measure("neither", summary="Code categories, which are the matrix's columns."),
        "unreadable_codes": Measure("neither", summary="Cells left out for not being ICD codes; see bench data show."),
    },
)
def patients(cohort: Cohort) -> list[Score]:
    """Patients in the data set, before any split or sample."""
    unreadable = cohort.notes.get("unreadable_codes", 0)
    sizes = {"patients": len(cohort), "codes": len(cohort.codes), "unreadable_codes": unreadable}
    return [Score(size, len(cohort), name) for name, size in sizes.items()]
