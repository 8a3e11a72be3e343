from bench.plugins.graph.training import Recipe


def none(recipe: Recipe) -> Recipe:
    """No defense: the baseline."""
    return recipe
