from bench.plugins.ehr.data.cohort import Cohort
from bench.plugins.ehr.datasets.simulated import simulated


def tiny_cohort() -> Cohort:
    """400 simulated patients with 20 codes, also as a table."""
    return simulated(patients=400, codes=20)
