"""A metric gets the subject that `on` names, and returns a number or a `Score`.

`synthetic` is a `Synthesis`; `bench.plugins.ehr.contracts` has the other subjects. Put no patient's row in `detail`.

bench run --suite ehr-synthesis --size smoke --only metric=template --only generator=copy,independent
"""

import bench
from bench.plugins.ehr import Synthesis


@bench.metric(on="synthetic", better="higher", range=(0, 1))
def template(synthesis: Synthesis) -> bench.Score:
    """The share of the real patients' codes that some synthetic patient has."""
    real, synthetic = set(synthesis.real.indices), set(synthesis.synthetic.indices)
    if not real:
        return bench.Score.undefined("no real patient has a code")
    return bench.Score(len(real & synthetic) / len(real), n=len(real))
