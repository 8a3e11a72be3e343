"""A defense gets the margins, and returns as many.

bench run --suite toy --only defense=template
"""

import numpy as np


def template(margins):
    """Raises margins to zero."""
    return np.maximum(margins, 0)
