"""Diabetes 130-US Hospitals (Strack et al. 2014; UCI Machine Learning Repository, CC BY 4.0)."""

from dataclasses import replace

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.core.tables import TextTable
from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.layout import find_layout
from bench.plugins.ehr.data.microdata import Microdata
from bench.plugins.ehr.data.records import Source, pool
from bench.plugins.ehr.data.tables import read_table

_FILE = DataFile(
    "ehr/diabetes130/diabetic_data.csv.gz",
    "0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97",
    "https://raw.githubusercontent.com/lugooe/Diabetes/630243bb0ca527d7c4e059e4364215dfa2f27463/diabetic_data.csv",
    copies=("16209e462b906f828e2423f7a9f783f4c4472ad81abd7d653f4e19b46da76e82",),
)
_QUASI = ("race", "gender", "age", "admission", "time_in_hospital", "payer_code", "medical_specialty")
_ADMISSIONS = {"1": "emergency", "2": "urgent", "3": "elective", "4": "newborn", "7": "trauma"}


@declare(files=[_FILE])
def diabetes130(*, demographics: str = "") -> Cohort:
    """71,518 patients with diabetes in 130 US hospitals, with three ICD-9 diagnoses for each stay.

    As a table to anonymise it has each patient's first stay, with the main diagnosis as the secret
    and any readmission as the target.
    """
    table = read_table(_FILE.fetch())
    source = Source(table, find_layout(table, "patient_nbr", "diag_*", "no", ""))
    cohort = pool([source], system="icd9", dotted="yes", demographics=demographics)
    return replace(cohort, table=_first_stays(table))


def _first_stays(table: TextTable) -> Microdata:
    stays = table.frame.sort_values("encounter_id", key=lambda ids: ids.astype(int)).drop_duplicates("patient_nbr")
    frame = stays.assign(
        admission=stays["admission_type_id"].map(_ADMISSIONS).fillna("unknown"),
        diagnosis=stays["diag_1"].str.partition(".")[0].map(lambda code: f"ICD {code.zfill(3)}"),
        readmitted=(stays["readmitted"] != "NO").map({True: "yes", False: "no"}),
    )[["patient_nbr", *_QUASI, "diagnosis", "readmitted"]]
    decades = {f"[{a}-{a + 10})": (f"[{a // 20 * 20}-{a // 20 * 20 + 20})",) for a in range(0, 100, 10)}
    return Microdata(
        frame.reset_index(drop=True), _QUASI, "diagnosis", "readmitted", ("patient_nbr",), {"age": decades}
    )
