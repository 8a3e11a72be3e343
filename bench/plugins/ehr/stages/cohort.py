"""Scores a data set itself."""

from typing import Any

from bench.core.errors import NotApplicable
from bench.core.job import Job
from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.data.microdata import Microdata


def score(job: Job, data: Cohort | Microdata) -> Any:
    if not isinstance(data, Cohort):
        raise NotApplicable("it is a table without codes")
    return job.plugin("metric")(data)
