"""The collection that a study notebook opens."""

import shutil

from particlelab.pipeline.collection import Collection
from particlelab.pipeline.project import Project
from tests.support.project_copy import ROOT


def test_collection_repr_lists_datasets_and_models_without_loading_them(tmp_path):
    shutil.copy(ROOT / "params.yaml", tmp_path)
    assert repr(Collection(Project(tmp_path), "plankton", "quick")) == (
        "<Collection 'plankton' at size 'quick': datasets sea-far, sea-home; "
        "models tree, svm, shadownet, vgg16, resnet50, ichthynet, compact>"
    )
