"""Decision trees as plain arrays, which don't depend on scikit-learn's version."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

LEAF = -1
"""The child index of a leaf."""
_VALUES_PER_BATCH = 2**21


def pack_trees(trees: Sequence[Any]) -> dict[str, np.ndarray]:
    """Concatenate the nodes of trees that have the attributes of scikit-learn's ``tree_``."""
    roots = np.cumsum([0] + [len(tree.feature) for tree in trees[:-1]])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    return {
        "roots": roots,
        "children": np.concatenate(
            [np.where(c == LEAF, LEAF, c + root) for c, root in zip(children, roots, strict=True)]
        ),
        "split_features": np.concatenate([tree.feature for tree in trees]),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "class_fractions": np.concatenate([tree.value[:, 0] for tree in trees]),
    }


def validate_trees(arrays: Mapping[str, np.ndarray], feature_count: int) -> None:
    """Raise `ValueError` unless every path from a root ends at a leaf within the arrays."""
    roots, children, features = (arrays[name] for name in ("roots", "children", "split_features"))
    nodes = np.flatnonzero(children[:, 0] != LEAF)
    if not (
        len(children)
        == len(features)
        == len(arrays["thresholds"])
        == len(arrays["class_fractions"])
        and ((roots >= 0) & (roots < len(children))).all()
        and ((children[nodes] > nodes[:, None]) & (children[nodes] < len(children))).all()
        and ((features[nodes] >= 0) & (features[nodes] < feature_count)).all()
    ):
        raise ValueError("a tree has a node or feature index that is out of range")


def predict_forest(arrays: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """Return the class fractions of each row's leaves, averaged over the trees."""
    roots, children, fractions = (arrays[k] for k in ("roots", "children", "class_fractions"))
    features = features.astype(np.float32)  # scikit-learn chose the thresholds at this precision.
    batch_size = max(_VALUES_PER_BATCH // (len(roots) * fractions.shape[1]), 1)
    probabilities = np.empty((len(features), fractions.shape[1]))
    for start in range(0, len(features), batch_size):
        batch = features[start : start + batch_size]
        nodes = np.tile(roots, len(batch))
        active = np.arange(len(nodes))
        while len(active := active[children[nodes[active], 0] != LEAF]):
            current = nodes[active]
            values = batch[active // len(roots), arrays["split_features"][current]]
            nodes[active] = children[current, (values > arrays["thresholds"][current]).view("i1")]
        probabilities[start : start + batch_size] = fractions[nodes.reshape(len(batch), -1)].mean(1)
    return probabilities
