"""The MIMIC-IV Clinical Database Demo 2.2 (MIT Laboratory for Computational Physiology; PhysioNet, ODbL)."""

from typing import Literal

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.mimic import read_mimic

_HINT = "download the folder https://physionet.org/files/mimic-iv-demo/2.2/ and use --only dataset=FOLDER"
_DIAGNOSES, _PROCEDURES = (
    DataFile(f"ehr/mimic4-demo/hosp/{name}", sha256, hint=_HINT)
    for name, sha256 in {
        "diagnoses_icd.csv.gz": "05a914de70217046ae3b865654f20caa295874bee78437854df7fe2969b951df",
        "procedures_icd.csv.gz": "aa1937487cb5ca42e6484c2cb82f9686727015eb4d7cd4102d855499a19f7702",
    }.items()
)


@declare(files=[_DIAGNOSES, _PROCEDURES])
def mimic4_demo(*, procedures: bool = False, only_system: Literal["all", "icd9", "icd10"] = "all") -> Cohort:
    """The 100 patients of the open MIMIC-IV demo, in a mix of ICD-9 and ICD-10."""
    return read_mimic(_DIAGNOSES.fetch(), _PROCEDURES.fetch() if procedures else None, keep=only_system)
