import numpy as np
import pytest
import torch

import particlelab
from particlelab.compact import quantisation
from particlelab.compact.alignment import align_crops
from particlelab.compact.export import export_stage
from particlelab.compact.hyperparameters import PRIMARY
from particlelab.compact.network import CompactNetwork, NetworkShape
from particlelab.compact.runtime import create_graph_inputs


@pytest.mark.parametrize("seed", [0, 1])  # The second export reuses the first one's template.
def test_exported_graph_matches_network(new_shapes, seed):
    aligned = align_crops(list(particlelab.read_particles(new_shapes).images), 32)
    network = CompactNetwork(NetworkShape(channel_count=1, width=8, output_count=5), seed)
    inputs = tuple(torch.from_numpy(v).float() for v in create_graph_inputs(aligned).values())
    with torch.no_grad():
        network.sizes.normal_(generator=torch.Generator().manual_seed(seed))
        network(inputs)  # Gives batch normalisation statistics to fold in.
        expected_logits = network.eval()(inputs).numpy()
        expected_embeddings = network.compute_embeddings(*inputs).numpy()
    outputs = export_stage(network.copy_weights(), 32).run_graph(aligned)
    assert outputs.logits == pytest.approx(expected_logits, abs=1e-4)
    assert outputs.embeddings == pytest.approx(expected_embeddings, abs=1e-4)
    assert outputs.logits.dtype == np.float64


def test_saved_graph_contains_no_source_paths(compact):
    assert b"network.py" not in (compact / "scout.onnx").read_bytes()


def test_quantisation_is_used_only_within_its_limits(compact, shapes, monkeypatch):
    history = particlelab.load_model(compact).history
    assert set(history["bits"]) == {8}
    assert history["agreement_in_8_bits"].min() >= quantisation.MIN_LABEL_AGREEMENT
    assert b"QLinearConv" in (compact / "scout.onnx").read_bytes()
    monkeypatch.setattr(quantisation, "MAX_TOTAL_VARIATION", 0)
    model = particlelab.train(shapes, size="quick", settings={"max_epochs": 1})
    assert b"QLinearConv" not in model.cascade.stages[PRIMARY].graph
