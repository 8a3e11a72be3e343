"""The MIMIC-III Clinical Database Demo 1.4 (MIT Laboratory for Computational Physiology; PhysioNet, ODbL)."""

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.mimic import read_mimic

_DIAGNOSES, _PROCEDURES = (
    DataFile(f"ehr/mimic3-demo/{name}", sha256, f"https://physionet.org/files/mimiciii-demo/1.4/{name}")
    for name, sha256 in {
        "DIAGNOSES_ICD.csv": "74dc979906bc2172f0cf025271dcd44c7cd52506b297e4b36e63dd40dce923da",
        "PROCEDURES_ICD.csv": "0a1474dcb7e1bc083cc7b329257e5e85305f3e54ee5b0bedd325b3772806d655",
    }.items()
)


@declare(files=[_DIAGNOSES, _PROCEDURES])
def mimic3_demo(*, procedures: bool = False) -> Cohort:
    """The 100 intensive-care patients of the open MIMIC-III demo, in ICD-9."""
    return read_mimic(_DIAGNOSES.fetch(), _PROCEDURES.fetch() if procedures else None)
