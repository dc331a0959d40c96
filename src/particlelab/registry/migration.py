"""Convert the state of a format 1 model to format 2, in memory.

Format 1 stored trees, forests and SVMs as scikit-learn objects in a skops archive, and only the
convolutions of `compact` as ONNX.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from particlelab.core.models.forest_arrays import LEAF, pack_trees

SKOPS_FILE = "estimator.skops"
_HEAD_GRAPH = """
head (double[count, 2] log_sizes) => (double[count, ?] embeddings, double[count, ?] logits) {
    flat = Flatten(features)
    flat64 = Cast<to = 11>(flat)
    image_term = Gemm<transB = 1>(flat64, hidden_weight, hidden_bias)
    size_term = MatMul(log_sizes, sizes)
    hidden_sum = Add(image_term, size_term)
    embeddings = Relu(hidden_sum)
    logits = Gemm<transB = 1>(embeddings, output_weight, output_bias)
}
"""
"""The layers that follow the convolutions in a format 1 `compact`."""
_HEAD_WEIGHTS = ("hidden.weight", "hidden.bias", "sizes", "output.weight", "output.bias")


def _decode_node(node: Mapping[str, Any], archive: zipfile.ZipFile) -> Any:
    """Decode a node of skops's schema as plain data, without importing the type that it names."""
    content = node.get("content")
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "NdArrayNode":
            return np.load(io.BytesIO(archive.read(node["file"])), allow_pickle=False)
        case "ListNode" | "TupleNode":
            return [_decode_node(item, archive) for item in node["content"]]
        case "DictNode":
            return {key: _decode_node(item, archive) for key, item in node["content"].items()}
        case "ObjectNode" | "TreeNode" if content:
            return SimpleNamespace(**_decode_node(content, archive))
    return None


def _convert_tree(tree: SimpleNamespace) -> SimpleNamespace:
    """Expose a pickled tree state under the attribute names of scikit-learn's ``tree_``."""
    return SimpleNamespace(
        children_left=tree.nodes["left_child"],
        children_right=tree.nodes["right_child"],
        feature=tree.nodes["feature"],
        threshold=tree.nodes["threshold"],
        value=tree.values,
    )


def _compute_importances(nodes: np.ndarray, feature_count: int) -> np.ndarray:
    """Return each feature's fraction of the impurity decrease, which format 1 didn't store."""
    impurities = nodes["impurity"] * nodes["weighted_n_node_samples"]
    decreases = impurities - impurities[nodes["left_child"]] - impurities[nodes["right_child"]]
    is_split = nodes["left_child"] != LEAF
    totals = np.zeros(feature_count)
    np.add.at(totals, nodes["feature"][is_split], decreases[is_split])
    return totals / (totals.sum() or 1)


def read_skops_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return the format 2 arrays of a `tree`, `svm` or `ichthynet`, from its skops archive."""
    with zipfile.ZipFile(path) as archive:
        root = _decode_node(json.loads(archive.read("schema.json")), archive)
    if hasattr(root, "estimators_"):
        trees = [_convert_tree(estimator.tree_) for estimator in root.estimators_]
        return pack_trees(trees) | {"classes": root.classes_}

    imputer, scaler, estimator = (step for _, step in root.steps)
    arrays = {"medians": imputer.statistics_, "means": scaler.mean_, "scales": scaler.scale_}
    if hasattr(estimator, "tree_"):
        importances = _compute_importances(estimator.tree_.nodes, len(scaler.mean_))
        arrays |= {"classes": estimator.classes_, "importances": importances}
        return arrays | pack_trees([_convert_tree(estimator.tree_)])
    from particlelab.core.models.svm import pack_svm

    estimator.n_support_ = vars(estimator)["_n_support"]
    return arrays | pack_svm(estimator)


def append_onnx_head(graph: bytes, arrays: Mapping[str, np.ndarray], stage_name: str) -> bytes:
    """Extend a format 1 graph of convolutions to the inputs and outputs of format 2."""
    import onnx

    try:
        model = onnx.load_from_string(graph)
    except Exception as error:  # protobuf's DecodeError derives from no standard exception.
        raise ValueError(f"{stage_name}.onnx can't be parsed ({error})") from None
    head = onnx.parser.parse_graph(_HEAD_GRAPH)
    model.graph.input.extend(head.input)
    model.graph.node.extend(head.node)
    del model.graph.output[:]
    model.graph.output.extend(head.output)
    for key in _HEAD_WEIGHTS:
        values = arrays[f"{stage_name}/{key}"].astype(float)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, key.replace(".", "_")))
    return bytes(model.SerializeToString())
