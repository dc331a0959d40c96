"""Read label files, which map particle ids to labels, and apply them to particle sets."""

from pathlib import Path

import pandas as pd

from particlelab.core.errors import InputError
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.io.tables import read_table

UNSURE = "unsure"
LABELLED_AT = "labelled_at"
LOG_VERSION = 1


def select_latest_labels(log: pd.DataFrame) -> pd.DataFrame:
    """Return the most recent row for each id in the labelling widget's log."""
    versions = pd.to_numeric(log["format_version"], errors="coerce")
    if (versions > LOG_VERSION).any():
        raise InputError(
            f"The label log has format_version {versions.max():g}, and this release reads up to "
            f"{LOG_VERSION}. Upgrade particlelab."
        )
    return log.sort_values(LABELLED_AT, kind="stable").drop_duplicates("id", keep="last")


def read_label_file(path: str | Path) -> pd.Series:
    """Read a table with `id` and `label` as labels by id, omitting empty and unsure labels."""
    table = read_table(path)
    for column in ("id", "label"):
        if column not in table:
            raise InputError(f"{path} needs a column '{column}'. It has: {', '.join(table)}.")
    if LABELLED_AT in table and "format_version" in table:
        table = select_latest_labels(table)
    table = table.assign(
        id=table["id"].astype("str").str.replace("\\", "/"),
        label=normalise_labels(table["label"].astype("str"), [UNSURE]),
    ).dropna(subset="label")
    table = table.drop_duplicates(["id", "label"])
    for is_invalid, error_message in (
        (table["id"] == "", "has a label but no id"),
        (table["id"].duplicated(), "assigns its id a second, different label"),
    ):
        if is_invalid.any():
            raise InputError(f"{path}, line {is_invalid.idxmax()} {error_message}.")
    return table[table["label"] != UNSURE].set_index("id")["label"]


def validate_ids(particles: ParticleSet, listed_ids: pd.Index, path: str | Path) -> None:
    """Raise `InputError` unless each id listed in `path` identifies one particle or a reject."""
    ids = particles.table["id"]
    missing_ids = listed_ids.difference(pd.concat([ids, particles.rejects["id"]]))
    if len(missing_ids):
        raise InputError(
            f"{path} lists {len(missing_ids)} id(s) that are missing from the data, such as "
            f"'{missing_ids[0]}'. The data's ids look like '{ids.iloc[0]}'."
        )
    if len(duplicate_ids := ids[ids.duplicated() & ids.isin(listed_ids)]):
        raise InputError(
            f"{path} lists '{duplicate_ids.iloc[0]}', which is the id of several particles."
        )


def apply_labels(particles: ParticleSet, labels: pd.Series, path: str | Path) -> ParticleSet:
    """Return the particles that `labels` lists, relabelled. `path` is for error messages."""
    ids = particles.table["id"]
    validate_ids(particles, labels.index, path)
    return particles.assign_columns(label=ids.map(labels).astype("str"))[ids.isin(labels.index)]


def attach_labels(particles: ParticleSet, path: str | Path) -> ParticleSet:
    r"""Label particles from a label file.

    Parameters
    ----------
    particles : ParticleSet
        The particles to label.
    path : str or Path
        A table with the columns ``id`` and ``label``, or the labelling widget's log. Rows with
        an empty or ``unsure`` label are ignored.

    Returns
    -------
    ParticleSet
        Only the particles that the file labels, in their original order, with its labels.

    Raises
    ------
    InputError
        If an id is missing from `particles`, identifies several of them, or has two labels.

    Examples
    --------
    >>> import particlelab
    >>> from pathlib import Path
    >>> particles = particlelab.simulate_particles(3)
    >>> _ = Path("labels.csv").write_text("id,label\ncopepod/0,calanoid\ncopepod/1,unsure\n")
    >>> particlelab.attach_labels(particles, "labels.csv").table[["id", "label"]]
              id     label
    0  copepod/0  calanoid
    """
    return apply_labels(particles, read_label_file(path), path)
