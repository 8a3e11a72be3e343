from bench.core.declare import Score, metric
from bench.plugins.graph.metrics.mean import POSITIVE
from bench.plugins.graph.subjects import Explained


@metric(on="explanations", better="neither", range=POSITIVE)
def timed(explained: Explained) -> Score:
    """How many targets were timed. The CPU seconds are in artifacts/timed.jsonl, since results.csv holds no timings."""
    count = len(explained.explanations)
    return Score(count, count, detail={stage: round(seconds, 4) for stage, seconds in explained.seconds.items()})
