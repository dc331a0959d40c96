from particlelab.core.particles.feature_names import PAPER_FEATURES
from particlelab.simulate.cloud_campaign import (
    CloudCampaign,
    reconstruct_campaign,
    score_recovery,
    simulate_campaign,
)
from tests.support.images import OPTICS


def test_reconstruct_campaign_recovers_simulated_particles():
    campaign = CloudCampaign(seed=41, holograms=40, cloud=OPTICS)
    particles, truth = reconstruct_campaign(campaign, min_size_um=15)
    scores = score_recovery(particles.table, truth)
    assert len(truth) > 400
    assert scores["recovered"] >= 0.95
    assert scores["median_size_error"] < 0.1
    assert scores["found_twice"] < 0.02


def test_simulate_campaign_produces_every_class_and_feature(cloud):
    assert cloud.classes == ["artifact", "droplet", "ice"]
    assert len(set(PAPER_FEATURES)) == 32
    assert (cloud.table[list(PAPER_FEATURES)].std() > 0).all()
    assert cloud.table["size_um"].min() >= 25
    assert cloud.info.simulated


def test_simulate_campaign_is_deterministic_and_applies_label_noise():
    campaign = CloudCampaign(seed=42, holograms=8, wrong_label_share=0.3, cloud=OPTICS)
    first, second = simulate_campaign(campaign), simulate_campaign(campaign)
    assert first.compute_digest() == second.compute_digest()
    assert 0.15 < (first.table["label"] != first.table["true_label"]).mean() < 0.45
