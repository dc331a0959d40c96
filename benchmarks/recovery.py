"""Score `reconstruct` and `segment` against the ground truth of params.yaml's simulated datasets.

Usage: python benchmarks/recovery.py
"""

from pathlib import Path

import pandas as pd

from particlelab.pipeline.params import load_params
from particlelab.simulate import cloud_campaign, plankton_campaign
from particlelab.simulate.tows import Site, Tow

MIN_SIZE_UM = 15
"""Below the simulator's minimum of 25 µm, so that an underestimated size isn't a false negative."""

if __name__ == "__main__":
    hologram_scores, frame_scores = {}, {}
    for name, dataset in load_params(Path(__file__).parents[1] / "params.yaml").datasets.items():
        if dataset.simulate_holograms:
            campaign = cloud_campaign.CloudCampaign(**dataset.simulate_holograms)
            detected, ground_truth = cloud_campaign.reconstruct_campaign(campaign, MIN_SIZE_UM)
            hologram_scores[name] = {
                "particles": len(ground_truth),
                **cloud_campaign.score_recovery(detected.table, ground_truth),
            }
        elif dataset.simulate_frames:
            site = Site(**dataset.simulate_frames)
            tows = (Tow(site, index) for index in range(len(site.frames_per_tow)))
            frame_scores[name] = pd.DataFrame(
                plankton_campaign.score_recovery(site, tow) for tow in tows
            ).sum()
    for scores in (hologram_scores, frame_scores):
        print(pd.DataFrame(scores).T.round(4).to_string())
