import pandas as pd

from particlelab.pipeline.size_bins import SizeBins


def test_fit_edges_returns_paper_bins_for_holograms(cloud):
    bins = SizeBins.fit_edges(cloud)
    assert bins.edges.round().tolist() == [25, 47, 89, 168, 318, 600]
    assigned = bins.assign_bins(pd.DataFrame({"size_um": [20, 50, 900]}))
    assert assigned.cat.codes.tolist() == [0, 1, 4]
