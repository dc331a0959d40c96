import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file

import particlelab
from particlelab import InputError
from tests.support.models import TINY_MEMBER_OVERRIDES, compute_accuracy


def test_frozen_layers_keep_imagenet_weights_and_last_block_is_trained(ensemble):
    resnet = ensemble.members[2]
    imagenet = load_file(resnet.pretrained_weights.fetch_file())
    trained = {name: value.cpu() for name, value in resnet.layers.state_dict().items()}
    for name in ("conv1.weight", "layer4.1.bn3.running_mean"):
        assert torch.equal(trained[f"frozen.layers.{name}"], imagenet[name].float())
    change = (trained["last_block.conv3.weight"] - imagenet["layer4.2.conv3.weight"]).norm()
    assert 0 < change < imagenet["layer4.2.conv3.weight"].norm()


def test_backbone_trains_with_augmentation_of_each_batch(shapes, new_shapes):
    overrides = {"views": 0, "max_epochs": 2, "cut_to_smallest_class": True}
    settings = TINY_MEMBER_OVERRIDES["vgg16"] | overrides
    model = particlelab.train(shapes, "vgg16", size="quick", settings=settings)
    assert compute_accuracy(particlelab.classify(model, new_shapes)) >= 0.8


def test_training_stops_if_pretrained_weights_are_unavailable(shapes, tmp_path, monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", raise_connection_error)
    with pytest.raises(InputError, match="Couldn't fetch the ImageNet weights"):
        particlelab.train(shapes, "vgg16", tmp_path / "model", size="quick")
    assert not (tmp_path / "model").exists()


def test_training_stops_if_pretrained_weights_have_wrong_hash(shapes, tmp_path, monkeypatch):
    (path := tmp_path / "model.safetensors").write_bytes(b"other weights")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: str(path))
    with pytest.raises(InputError, match=r"SHA-256 .* is expected\. Delete .*model\.safetensors"):
        particlelab.train(shapes, "vgg16", size="quick")
