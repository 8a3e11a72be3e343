"""Netflix's VMAF 0.6.1, through vmaf-torch, which carries the published regressor."""

from collections.abc import Iterable

import numpy as np
import torch
import vmaf_torch
from torch import Tensor

from bench.plugins.iqa.contracts import Image, Model

_STUDIO_LUMA = np.array([65.481, 128.553, 24.966], np.float32) / 255


def vmaf() -> Model:
    """VMAF on BT.601 studio-range luma, not clipped at 100. Full reference; higher is better."""
    return _model(vmaf_torch.VMAF(), (-33.136, 97.986))


def vmaf_neg() -> Model:
    """VMAF NEG, which gives no credit for enhancement. Full reference; higher is better."""
    return _model(vmaf_torch.VMAF(NEG=True), (-35.898, 97.428))


def luma(image: Image) -> Tensor:
    return torch.from_numpy(np.rint(image @ _STUDIO_LUMA + 16))[None, None]


def _model(network: vmaf_torch.VMAF, bounds: tuple[float, float]) -> Model:
    @torch.inference_mode()
    def video(pairs: Iterable[tuple[Image, Tensor]]) -> float:
        details, fidelities, motions = [], [], [torch.zeros(1)]
        previous = None
        for image, reference in pairs:
            distorted = luma(image)
            details.append(network.compute_adm_score(reference, distorted))
            fidelities.append(network.compute_vif_features(reference, distorted))
            if previous is not None:
                motions.append(network.compute_motion(torch.cat([previous, reference]))[1])
            previous = reference
        # A frame's motion is the lesser of its change from the last frame and to the next.
        motion = torch.minimum(torch.stack(motions), torch.stack([*motions[1:], motions[-1]]))
        return float(network.predict(torch.cat(details), motion, torch.cat(fidelities)).mean())

    return Model(lambda *pair: video([pair]), "higher", bounds, min_side=64, prepare=luma, video=video)
