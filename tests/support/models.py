"""Settings and scores for the small models that tests train."""

TINY_TRAINING = {"size": "quick", "settings": {"max_epochs": 12, "batch_size": 16}}
TINY_MEMBER_OVERRIDES = {
    "shadownet": {"max_epochs": 8, "batch_size": 16, "input_px": 48},
    "vgg16": {"max_epochs": 6, "batch_size": 16, "input_px": 32},
    "resnet50": {"max_epochs": 6, "batch_size": 16, "input_px": 32},
}


def compute_accuracy(predictions):
    return (predictions["label"] == predictions["given_label"]).mean()
