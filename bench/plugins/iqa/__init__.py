"""Image and video quality metrics: how far an attacker who can only query one can raise its score."""

from typing import TYPE_CHECKING

from bench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from bench.plugins.iqa.api import attack as attack
    from bench.plugins.iqa.api import load as load
    from bench.plugins.iqa.api import score as score
    from bench.plugins.iqa.api import train as train
    from bench.plugins.iqa.contracts import Image as Image
    from bench.plugins.iqa.contracts import ImageSet as ImageSet
    from bench.plugins.iqa.contracts import Model as Model
    from bench.plugins.iqa.images import read_image as read_image
    from bench.plugins.iqa.perturbation import Perturbation as Perturbation
    from bench.plugins.iqa.perturbation import load_perturbation as load_perturbation
    from bench.plugins.iqa.subjects import Attacked as Attacked
    from bench.plugins.iqa.subjects import Audit as Audit
    from bench.plugins.iqa.training import Training as Training
    from bench.plugins.iqa.trial import Trial as Trial
else:
    __getattr__, __dir__ = lazy_exports(__name__)
