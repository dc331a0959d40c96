import pytest

from particlelab.core.particles.particle_set import concat_particles
from particlelab.core.particles.splits import (
    TRAINING_FRACTIONS,
    SplitFractions,
    draw_sample,
    split_particles,
    undersample_classes,
)
from tests.support.numbered_particles import create_numbered_particles


def test_split_assigns_test_images_independently_of_other_particles():
    particles = create_numbered_particles(["a", "b"] * 2000)
    splits = split_particles(particles, SplitFractions())
    assert [len(split) / 4000 for split in splits] == pytest.approx([0.6, 0.2, 0, 0.2], abs=0.02)
    subset = particles.sample_rows(500).assign_columns(label="other")
    test_hashes = set(split_particles(subset, SplitFractions()).test.hashes)
    assert test_hashes == set(subset.hashes) & set(splits.test.hashes)


@pytest.mark.parametrize("fractions", [SplitFractions(), TRAINING_FRACTIONS])
def test_split_keeps_duplicates_in_one_split(fractions):
    particles = concat_particles([create_numbered_particles([name] * 300) for name in "ab"])
    assert sum(len(set(split.hashes)) for split in split_particles(particles, fractions)) == 300


@pytest.mark.parametrize("start", range(0, 200, 10))
def test_split_assigns_singleton_class_to_training(start):
    particles = create_numbered_particles(["a", "a", "a", "rare"], start)
    splits = split_particles(particles, TRAINING_FRACTIONS)
    assert splits.train.classes == ["a", "rare"]
    assert len(splits.validation) == 1


def test_draw_sample_excludes_duplicates_from_remainder():
    particles = concat_particles([create_numbered_particles(["a"] * 100)] * 2)
    sample, remainder = draw_sample(particles, 30, seed=0)
    assert len(sample) == 30
    assert not set(sample.hashes) & set(remainder.hashes)


def test_undersample_classes_matches_smallest_class():
    balanced = undersample_classes(create_numbered_particles(["a"] * 50 + ["b"] * 7))
    assert balanced.table["label"].value_counts().to_dict() == {"a": 7, "b": 7}
