"""Whatever a table, a code or a saved generator holds, it is understood or refused with a message."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.plugins import ehr
from bench.plugins.ehr.data import icd
from bench.plugins.ehr.datasets.file import file
from tests.fuzz import assert_read_or_refused, garbled, garbled_inside, reshaped

LONG = b'patient_id,icd_code,age\n1,401.9,30\n1,250.00,30\n2,V45.81,41\n3,"E849.0",52\n4,038.9,63\n'
WIDE = b"id;dx1;dx2;age\n1;4019;25000;30\n2;V4581;;41\n3;E8490;0389;52\n"


def saved(method):
    written = io.BytesIO()
    getattr(pd.read_csv(io.BytesIO(LONG), dtype={"icd_code": str}), method)(written, index=False)
    return written.getvalue()


@pytest.mark.parametrize("form", ["long", "wide", "gzip", "parquet", "xlsx"])
def test_tables(tmp_path, form):
    content = {"wide": WIDE, "gzip": gzip.compress(LONG, mtime=0)}.get(form, LONG)
    content = saved({"parquet": "to_parquet", "xlsx": "to_excel"}[form]) if form in ("parquet", "xlsx") else content

    def attempt(rng):
        damage = rng.choice([garbled, garbled_inside]) if form == "xlsx" else garbled
        inside = form == "gzip" and rng.random() < 0.5
        (tmp_path / "table").write_bytes(gzip.compress(garbled(LONG, rng)) if inside else damage(content, rng))
        file(path=str(tmp_path / "table"), **rng.choice([{}, {}, {"quasi": "age"}, {"demographics": "age"}]))

    assert_read_or_refused(25, attempt)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.text("0123456789VEAvx.,-' ²٣１", max_size=8),
    st.sampled_from(["dx", "px"]),
    st.sampled_from([9, 10]),
    st.booleans(),
)
def test_any_text_gives_no_code_or_one_whose_label_reads_back(text, kind, version, dotted):
    if code := icd.parse(icd.clean(text), kind, version, dotted):
        assert icd.Code.from_label(str(code)) == code
        assert code.category.lstrip("0") in icd.clean(text).replace(".", "")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 999), st.text("0123456789", max_size=2))
def test_a_diagnosis_has_one_category_however_it_is_written(number, rest):
    written = [(f"{number:03}{rest}", False), (f" {number:03}.{rest}", True), (f"'{number}{rest and ','}{rest}", True)]
    assert {icd.parse(icd.clean(text), "dx", 9, dotted) for text, dotted in written} == {("dx", 9, f"{number:03}")}


def test_saved_generators(tmp_path):
    path = tmp_path / "generator"
    ehr.fit(ehr.load("simulated"), "independent").save(path)
    content, arrays = path.read_bytes(), dict(np.load(path))

    def attempt(rng):
        path.write_bytes(rng.choice([garbled, garbled_inside])(content, rng))
        if rng.random() < 0.3:
            header = json.loads(str(arrays["header"]))
            header = reshaped(header | {"codes": 0}, rng) | rng.choice([{}, {"codes": header["codes"]}])
            with path.open("wb") as out:
                np.savez(out, **arrays | {"header": json.dumps(header)})
        assert len(ehr.Fitted.load(path).sample(1)) == 1

    assert_read_or_refused(40, attempt)
