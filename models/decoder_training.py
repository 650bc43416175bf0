"""Training a back end behind finished layers."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..storage.designs import Design
from .decoder_networks import BackEnds
from .fast_stack import fastest_dtype
from .spectral_losses import class_scores, inference_loss, structural_loss
from .spectral_objects import Objects
from .spectral_optics import spectral_readout
from .spectral_recipe import BackEndSettings, SpectralRecipe
from .spectral_response import class_response
from .training import Step


def quick_products() -> torch.autocast:
    """Multiply matrices in bfloat16 where the processor has it."""
    native = fastest_dtype(torch.device("cpu")) == torch.bfloat16
    return torch.autocast("cpu", dtype=torch.bfloat16, enabled=native)


def with_noise(powers: Tensor, noise: float, step: Step) -> Tensor:
    factors = step.random.lognormal(sigma=noise, size=powers.shape)
    return powers * torch.from_numpy(factors).to(powers)


class BackEndTask:
    """One of the networks in ``back_ends``, by name. The others and the layers stay as they are."""

    def __init__(
        self,
        name: str,
        back_ends: BackEnds,
        design: Design,
        recipe: SpectralRecipe,
        train: Objects,
        validation: Objects,
    ) -> None:
        self._name, self._back_ends, self._recipe = name, back_ends, recipe
        self._settings: BackEndSettings = getattr(recipe, name)
        self._train, self._validation = train, validation
        self._readout, self._response = spectral_readout(design), class_response(design)
        back_ends.requires_grad_(False)
        back_ends[name].requires_grad_(True)

    def parameter_groups(self) -> Sequence[tuple[Sequence[Tensor], float]]:
        return [(list(self._back_ends[self._name].parameters()), 1.0)]

    def loss(self, step: Step) -> Tensor:
        chosen = self._train.draw(self._settings.batch, step)
        features, labels = self._train.features(chosen), self._train.labels[chosen]
        with quick_products():
            powers = with_noise(self._response.powers(features), self._settings.noise, step)
            return self._judge(powers, features, labels)[0]

    def validate(self, stage: int) -> Mapping[str, float]:
        totals = torch.zeros(2)
        objects = self._validation
        for chunk in objects.chunks():
            features, labels = objects.features(chunk), objects.labels[chunk]
            powers = self._response.powers(features)
            with quick_products():
                loss, scores = self._judge(powers, features, labels)
            totals += torch.stack([loss * len(labels), (scores.argmax(-1) == labels).sum()])
        mean_loss, accuracy = (totals / len(objects.labels)).tolist()
        key = "network_accuracy" if self._name == "classification" else "feedback_accuracy"
        return {"loss": mean_loss, key: accuracy}

    def _judge(self, powers: Tensor, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and the final class scores."""
        if self._name == "classification":
            logits = self._back_ends["classification"](powers)
            return cross_entropy(logits, labels), logits
        settings = self._recipe.reconstruction
        pictures = self._back_ends.reconstruct(powers)
        fed_back = self._response.powers(pictures)
        structure = structural_loss(pictures, features, settings.structural)
        inference = inference_loss(fed_back, labels, self._readout, self._recipe.loss.temperature)
        loss = settings.gamma * structure + (1 - settings.gamma) * inference
        return loss, class_scores(fed_back, self._readout)
