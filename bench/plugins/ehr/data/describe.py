"""What `bench data show ehr` says: sizes and decisions, never a patient's values."""

from typing import Any

from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.icd import Code
from bench.plugins.ehr.data.microdata import Microdata

_KINDS = {"dx": "diagnoses", "px": "procedures"}


def describe(data: Cohort | Microdata) -> dict[str, Any]:
    return _cohort(data) if isinstance(data, Cohort) else _table(data)


def columns_left_out(cohort: Cohort) -> list[str]:
    kept = {*cohort.layout.used, *cohort.demographics.columns} if cohort.layout else set()
    return [name for name in cohort.layout.header if name not in kept] if cohort.layout else []


def _cohort(cohort: Cohort) -> dict[str, Any]:
    counts = cohort.counts
    codes = filter(None, map(Code.from_label, cohort.codes))
    facts = {
        "patients": len(cohort),
        "codes": len(cohort.codes),
        "code_systems": sorted({f"ICD-{code.version} {_KINDS[code.kind]}" for code in codes}),
        "non_zero_cells": counts.nnz,
        "codes_per_patient": round(counts.nnz / len(cohort), 2),
        "total_per_patient": round(int(counts.sum()) / len(cohort), 2),
        "largest_count": int(counts.max()),
        "patients_without_a_code": int((counts.sum(axis=1) == 0).sum()),
    }
    if layout := cohort.layout:
        facts |= {
            "layout": layout.shape,
            "patient_column": layout.patient or "none: each row is a patient",
            "code_columns": "those named after a code" if layout.matrix else [*layout.diagnoses, *layout.procedures],
            "version_column": layout.version or "none",
            "columns_left_out": columns_left_out(cohort),
        }
    if len(cohort.demographics):
        facts["demographic_categories"] = {name: int(n) for name, n in cohort.demographics.nunique().items()}
    return facts | dict(cohort.notes) | ({"as_a_table": _table(cohort.table)} if cohort.table else {})


def _table(table: Microdata) -> dict[str, Any]:
    sizes = table.frame.groupby(list(table.quasi)).size()
    return {
        "rows": len(table),
        "quasi_identifiers": list(table.quasi),
        "sensitive": table.sensitive or "none",
        "target": table.target or "none",
        "identifiers": list(table.identifiers),
        "hierarchies": list(table.hierarchies),
        "classes": len(sizes),
        "unique_rows": int((sizes == 1).sum()),
        **table.notes,
    }
