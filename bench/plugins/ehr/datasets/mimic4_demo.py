"""The MIMIC-IV Clinical Database Demo 2.2 (MIT Laboratory for Computational Physiology; PhysioNet, ODbL)."""

from typing import Literal

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.core.errors import UsageError
from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.mimic import read_mimic

# Copies in circulation are packed differently, so the lines are counted in place of a checksum.
_DIAGNOSES, _PROCEDURES = (
    DataFile(f"ehr/mimic4-demo/hosp/{name}", "", f"https://physionet.org/files/mimic-iv-demo/2.2/hosp/{name}")
    for name in ("diagnoses_icd.csv.gz", "procedures_icd.csv.gz")
)
_DIAGNOSIS_LINES, _PROCEDURE_LINES = 4506, 722


@declare(files=[_DIAGNOSES, _PROCEDURES])
def mimic4_demo(*, procedures: bool = False, only_system: Literal["all", "icd9", "icd10"] = "all") -> Cohort:
    """The 100 patients of the open MIMIC-IV demo, in a mix of ICD-9 and ICD-10."""
    diagnoses = _DIAGNOSES.fetch()
    cohort = read_mimic(diagnoses, _PROCEDURES.fetch() if procedures else None, keep=only_system)
    if cohort.notes["rows_read"] != _DIAGNOSIS_LINES + procedures * _PROCEDURE_LINES:
        raise UsageError(f"{diagnoses.parent} does not hold the demo 2.2; replace its files, or pass it by path")
    return cohort
