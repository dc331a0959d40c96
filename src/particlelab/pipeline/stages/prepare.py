"""Read or simulate one dataset, and store it as a particle set with features."""

import logging
from dataclasses import replace

import numpy as np

from particlelab.core.errors import InputError
from particlelab.core.particles.features import add_features
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.core.particles.store import save_particles
from particlelab.io.options import ReadOptions
from particlelab.io.reader import read_particles, select_classes
from particlelab.io.tables import write_table
from particlelab.pipeline.params import DatasetParams
from particlelab.pipeline.project import Project, run_stage

log = logging.getLogger("particlelab")


def _simulate_dataset(entry: DatasetParams, key_path: str) -> ParticleSet:
    from particlelab.simulate.cloud_campaign import CloudCampaign, simulate_campaign
    from particlelab.simulate.plankton_campaign import simulate_cruise
    from particlelab.simulate.tows import Site

    if entry.simulate_holograms:
        return simulate_campaign(
            CloudCampaign.parse_values(entry.simulate_holograms, f"{key_path}.simulate_holograms")
        )
    return simulate_cruise(Site.parse_values(entry.simulate_frames, f"{key_path}.simulate_frames"))


def prepare_dataset(project: Project, name: str) -> None:
    """Write a dataset's labelled particles, unmapped particles and simulated label files."""
    entry = project.params.datasets[name]
    classes = project.params.collections[entry.collection].classes
    if entry.simulate_holograms or entry.simulate_frames:
        particles = _simulate_dataset(entry, f"params.yaml: datasets.{name}")
    else:
        options = entry.model_dump(include=set(ReadOptions.model_fields))
        particles = read_particles(project.directory / entry.path, **options)
    if classes:
        all_particles, particles = (
            particles,
            select_classes(particles, classes, f"dataset '{name}'"),
        )
        is_unmapped = all_particles.table["label"].notna() & ~np.isin(
            all_particles.hashes, particles.hashes
        )
        if is_unmapped.any():
            save_particles(
                all_particles[is_unmapped], project.get_dataset_directory(name) / "unmapped"
            )

    labelled = particles[particles.table["label"].notna()]
    if len(labelled) == 0:
        raise InputError(
            f"Dataset '{name}' has no labelled particles. Put each class in its own directory."
        )
    if len(labelled) < len(particles):
        log.warning(
            "%s: %d unlabelled particle(s) are excluded.", name, len(particles) - len(labelled)
        )
    labeller_columns = [
        column
        for column in labelled.table
        if labelled.info.simulated and column.startswith("labeller_")
    ]
    for column in labeller_columns:
        labels = labelled.table[["id", column]].dropna().rename(columns={column: "label"})
        write_table(
            labels, project.get_dataset_directory(name) / "labels" / f"simulated_{column}.csv"
        )
    table = labelled.table.drop(columns=labeller_columns)
    prepared = add_features(
        replace(labelled, table=table, rejects=particles.rejects, volumes=particles.volumes)
    )
    save_particles(prepared, project.get_dataset_directory(name) / "particles")
    log.info("%s: %r", name, prepared)


if __name__ == "__main__":
    run_stage(prepare_dataset)
