"""The National Hospital Discharge Survey 2010 (US CDC, public domain), as Jack Wasey's R package nhds holds it."""

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.layout import find_layout
from bench.plugins.ehr.data.records import Source, pool
from bench.plugins.ehr.data.tables import read_table

_FILE = DataFile(
    "ehr/nhds2010/nhds2010.csv.gz",
    "ebdd8a27260cba9107b0eebdd432ea879b0b06a664a62f40fbd10d81b4ae2840",
    hint="no CSV of it is published; in R run write.csv(nhds::nhds2010, 'nhds.csv'), then use --only dataset=nhds.csv",
)


@declare(files=[_FILE])
def nhds2010(*, procedures: bool = False, demographics: str = "") -> Cohort:
    """151,551 US hospital discharges of 2010 with up to 15 ICD-9 diagnoses; each counts as a patient."""
    table = read_table(_FILE.fetch())
    layout = find_layout(table, "id", "", "yes" if procedures else "no", "")
    return pool([Source(table, layout)], system="icd9", dotted="no", demographics=demographics)
