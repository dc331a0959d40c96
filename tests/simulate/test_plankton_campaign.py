import pytest

from particlelab.simulate.plankton import GROUPS
from particlelab.simulate.plankton_campaign import score_recovery, simulate_cruise
from particlelab.simulate.tows import Site, Tow


@pytest.mark.parametrize(
    "overrides", [{}, {"turbidity": 0.2, "size_scale": 0.55, "min_area_px": 200}]
)
def test_segmentation_detects_each_simulated_animal_once(overrides):
    site = Site(seed=50, frames_per_tow=[30], **overrides)
    counts = score_recovery(site, Tow(site, 0))
    assert counts["animals"] > 250
    assert counts["found_once"] >= 0.98 * counts["animals"]
    assert counts["empty_regions"] < 0.02 * counts["regions"]


def test_simulate_cruise_produces_configured_groups_and_tows():
    cruise = simulate_cruise(
        Site(seed=51, frames_per_tow=[3, 3], animals_per_frame=40, absent=["SNO"])
    )
    assert set(cruise.classes) == set(GROUPS) - {"SNO"}
    assert set(cruise.table["tow"]) == {"tow-1", "tow-2"}
    assert len(cruise.volumes) == 6
