"""What the study's four attacks and their random twins share.

A twin makes the same query as its guided attack, but uses the answer only to make as many changes.
So the two differ in where they strike, and in nothing else.
"""

from bench.core.oracle import Oracle
from bench.plugins.graph.edit import Edit
from bench.plugins.graph.explanation import Explanation


def published(oracle: Oracle[Edit]) -> Explanation:
    """The one query: the target's explanation on the clean graph."""
    return oracle.ask([Edit()], "explanation")[0]
