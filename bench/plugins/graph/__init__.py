"""Graph neural networks: what defenses do to explanations, and what explanations give attackers."""

from typing import TYPE_CHECKING

from bench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from bench.plugins.graph.api import explain_nodes as explain_nodes
    from bench.plugins.graph.api import load as load
    from bench.plugins.graph.api import train as train
    from bench.plugins.graph.compute.classifier import Classifier as Classifier
    from bench.plugins.graph.edit import Edit as Edit
    from bench.plugins.graph.explanation import Explanation as Explanation
    from bench.plugins.graph.graph import Graph as Graph
    from bench.plugins.graph.poisoning.contract import Exposed as Exposed
    from bench.plugins.graph.poisoning.contract import poisoning_attack as poisoning_attack
    from bench.plugins.graph.subjects import Attacked as Attacked
    from bench.plugins.graph.subjects import Explained as Explained
    from bench.plugins.graph.subjects import Trained as Trained
    from bench.plugins.graph.threat import Target as Target
    from bench.plugins.graph.threat import attack as attack
    from bench.plugins.graph.training import Recipe as Recipe
    from bench.plugins.graph.training import Training as Training
else:
    __getattr__, __dir__ = lazy_exports(__name__)
