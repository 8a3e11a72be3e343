"""Which columns of a table hold the patient, the codes and the ICD version."""

import re
from dataclasses import dataclass

from bench.core.tables import TextTable, plain_name
from bench.plugins.ehr.data import icd

PATIENT = re.compile(r"(subject|patient|pat|pt|person|member|bene)(id|nbr|no|num|number|key)?|mrn|empi|pid|desynpufid")
KEY = re.compile(r"(^|[\W_])(id|nbr|no|number|key)$", re.IGNORECASE)
_DIAGNOSIS = re.compile(
    r"(principal|primary|main|secondary|other)?(icd(9|10)?(cm)?)?(dx|diag|dgns|diagnosis|diagnoses)(code|cd)?\d*(code)?"
)
_PROCEDURE = re.compile(r"(icd(9|10)?(pcs)?)?(pc|px|pr|proc|prcdr|procedure|procedures)(code|cd)?\d*(code)?")
_ANY_CODE = re.compile(r"(icd(9|10)?(cm)?(code|codes|cd)?|code|codes)\d*")
_VERSION = re.compile(r"(icd|code|dx)?(version|ver|system)")


@dataclass(frozen=True)
class Layout:
    """A long table has one column of codes and a wide one several. In a `matrix` the codes are the header."""

    header: tuple[str, ...]
    patient: str = ""
    diagnoses: tuple[str, ...] = ()
    procedures: tuple[str, ...] = ()
    version: str = ""
    matrix: bool = False
    separator: str = ","

    @property
    def shape(self) -> str:
        return "matrix" if self.matrix else "wide" if max(len(self.diagnoses), len(self.procedures)) > 1 else "long"

    @property
    def used(self) -> list[str]:
        roles = {self.patient, self.version, *self.diagnoses, *self.procedures}
        return [name for name in self.header if name in roles]


def find_layout(table: TextTable, patient: str, codes: str, procedures: str, version: str) -> Layout:
    """Each option names columns; left empty, they are recognised by their names."""
    names = tuple(table.frame.columns)
    wanted = procedures.lower() not in ("", "no", "false")
    by_name = procedures.lower() in ("yes", "true")
    # A label such as dx9:401 heads a column of counts, however like dx1 it looks.
    unlabelled = tuple(name for name in names if not icd.Code.from_label(name))
    px = _matching(unlabelled, _PROCEDURE) if by_name else table.columns(procedures, "procedures") if wanted else ()
    dx = (
        table.columns(codes, "codes")
        if codes
        else _diagnosis_columns(table, tuple(name for name in unlabelled if name not in px))
    )
    headings = tuple(name for name in names if _is_code(name))
    # A file without a header starts with codes too, but not with small counts below them.
    matrix = not (dx or px) and len(headings) > 1 and _holds_counts(table, headings)
    if matrix:
        dx = headings
    elif not (dx or px):
        raise table.error(
            f"no column of codes (such as icd_code, dx1) was found; set the option codes. {table.listing}"
        )
    elif wanted and not px:
        raise table.error(f"no column of procedures was found; name them in the option procedures. {table.listing}")
    key = _patient_column(table, patient, row_is_patient=len(dx) + len(px) > 1)
    if key in (*dx, *px):
        raise table.error(f"{key!r} cannot hold both the patient and a code")
    versions = (table.column(version, "version"),) if version else _matching(names, _VERSION)
    if len(versions) > 1:
        raise table.error(f"{' or '.join(versions)} could hold the ICD version; set the option version")
    return Layout(names, key, dx, px, "".join(versions), matrix, table.separator)


def _matching(names: tuple[str, ...], pattern: re.Pattern[str]) -> tuple[str, ...]:
    return tuple(name for name in names if pattern.fullmatch(plain_name(name)))


def _is_code(name: str) -> bool:
    text = icd.clean(name)
    return bool(icd.Code.from_label(text) or any(icd.parse(text, "dx", version, dotted=True) for version in (9, 10)))


def _holds_counts(table: TextTable, headings: tuple[str, ...]) -> bool:
    return bool(table.frame[list(headings)].head(1000).isin(["0", "1", "0.0", "1.0"]).any(axis=None))


def _diagnosis_columns(table: TextTable, names: tuple[str, ...]) -> tuple[str, ...]:
    found = tuple(name for name in names if any(p.fullmatch(plain_name(name)) for p in (_DIAGNOSIS, _ANY_CODE)))
    if len({re.sub(r"\d+$", "", plain_name(name)) for name in found}) > 1:
        raise table.error(f"{', '.join(found)} could each hold the diagnoses; name yours in the option codes")
    if found and re.match("procedure", table.path.name.lower()) and _ANY_CODE.fullmatch(plain_name(found[0])):
        raise table.error(f"{found[0]} could hold diagnoses or procedures; name it in the option codes or procedures")
    return found


def _patient_column(table: TextTable, patient: str, row_is_patient: bool) -> str:
    names = tuple(table.frame.columns)
    if patient:
        return "" if patient.lower() == "none" else table.column(patient, "patient")
    found = _matching(names, PATIENT)
    # Beside another key, a bare "id" may only number the rows.
    if not found and len(keys := tuple(filter(KEY.search, names))) == 1:
        found = _matching(keys, re.compile("id"))
    if len(found) > 1:
        raise table.error(f"{' or '.join(found)} could identify the patient; set the option patient")
    if not found and (not row_is_patient or any(map(KEY.search, names))):
        raise table.error(
            "no patient column (such as subject_id) was found; name it in the option patient, "
            f"or set that to none if each row is another patient. {table.listing}"
        )
    return "".join(found)
