"""IchthyNet: a random forest on three networks' labels and confidences."""

from collections.abc import Sequence
from typing import override

import numpy as np
import pandas as pd

from particlelab.core.models.classifier import (
    Classifier,
    FitInputs,
    FitResult,
    ModelOutputs,
    ModelState,
)
from particlelab.core.models.forest_arrays import pack_trees, predict_forest, validate_trees
from particlelab.core.models.hyperparameters import ForestHyperparameters
from particlelab.core.particles.particle_set import ParticleSet, concat_particles


def _encode_votes(member_probabilities: Sequence[np.ndarray]) -> np.ndarray:
    """Encode each member's prediction as its confidence, in the column of its label."""
    return np.hstack([p * (p == p.max(axis=1, keepdims=True)) for p in member_probabilities])


class IchthyNet(Classifier[ForestHyperparameters]):
    """A random forest over trained `members`. Fine-tuning refits only the forest."""

    kinds = ("grey",)
    arrays: dict[str, np.ndarray]

    def fit_forest(
        self, member_probabilities: Sequence[np.ndarray], targets: np.ndarray
    ) -> FitResult:
        """Fit the forest to the members' probabilities and the encoded labels `targets`."""
        from sklearn.ensemble import RandomForestClassifier

        votes, leaf_sizes = _encode_votes(member_probabilities), self.hyperparameters.min_leaf_sizes
        forests = [
            RandomForestClassifier(
                self.hyperparameters.trees,
                min_samples_leaf=leaf_size,
                oob_score=True,
                random_state=self.card.seed,
            ).fit(votes, targets)
            for leaf_size in leaf_sizes
        ]
        scores = [forest.oob_score_ for forest in forests]
        best = forests[int(np.argmax(scores))]
        self.arrays = pack_trees([t.tree_ for t in best.estimators_]) | {"classes": best.classes_}
        return FitResult(pd.DataFrame({"min_leaf_size": leaf_sizes, "out_of_bag_accuracy": scores}))

    def combine_probabilities(self, member_probabilities: Sequence[np.ndarray]) -> np.ndarray:
        """Apply the forest. A class absent from its training labels gets the members' mean."""
        probabilities = np.zeros((len(member_probabilities[0]), len(self.classes)))
        probabilities[:, : len(self.members[0].classes)] = np.mean(member_probabilities, axis=0)
        probabilities[:, self.arrays["classes"]] = 0
        remainder = np.maximum(1 - probabilities.sum(axis=1, keepdims=True), 0)
        forest = predict_forest(self.arrays, _encode_votes(member_probabilities))
        probabilities[:, self.arrays["classes"]] = forest * remainder
        return probabilities

    def _predict_members(self, particles: ParticleSet) -> list[np.ndarray]:
        return [member.predict_proba(particles) for member in self.members]

    def _fit_parameters(self, inputs: FitInputs) -> FitResult:
        # The members are overconfident on their own training images, so the forest needs others.
        particles = inputs.validation
        if inputs.parent is not None:
            self.validate_parent_classes(inputs.parent)
            particles = concat_particles([inputs.train, inputs.validation])
        return self.fit_forest(self._predict_members(particles), self.encode_labels(particles))

    def _compute_outputs(self, particles: ParticleSet) -> ModelOutputs:
        probabilities = self.combine_probabilities(self._predict_members(particles))
        return ModelOutputs(probabilities.astype(np.float32))

    @override
    def get_state(self) -> ModelState:
        return ModelState(self.arrays)

    @override
    def set_state(self, state: ModelState) -> None:
        validate_trees(state.arrays, sum(len(member.classes) for member in self.members))
        self.arrays = dict(state.arrays)
        # A trial prediction exposes missing arrays and inconsistent shapes at load time.
        self.combine_probabilities([np.ones((1, len(m.classes))) for m in self.members])
