"""The command line. Each command is a thin wrapper around the public function of its name.

Command names, flags and metavars are declared explicitly, so Python names don't affect them.
Modules that import pandas or torch are imported inside the commands, so that --help is fast.
"""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import particlelab
from particlelab.core.errors import InputError
from particlelab.core.messages import handle_cli_errors
from particlelab.registry.specs import MODEL_NAMES

if TYPE_CHECKING:
    from particlelab.core.particles.particle_set import ParticleSet

app = typer.Typer(
    help=particlelab.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SOURCE_HELP = "A directory, zip, table, particle set, or .mat, .npy, .npz or .h5 file."
_FRAMES_HELP = "An image, multi-page TIFF or video, or a directory of them."

ModelArgument = Annotated[Path, Argument(metavar="model", help="A saved model's directory.")]
DataArgument = Annotated[Path, Argument(metavar="data", help=_SOURCE_HELP)]
InputArgument = Annotated[Path, Argument(metavar="INPUT", help=_SOURCE_HELP)]
PredictionsArgument = Annotated[
    Path, Argument(metavar="predictions", help="A table that classify wrote.")
]
ModelOutputOption = Annotated[Path, Option("--out", help="The directory for the new model.")]
ParticleSetOutputOption = Annotated[
    Path, Option("--out", help="The directory for the particle set.")
]
LabelsOption = Annotated[
    Path | None,
    Option("--labels", help="A table of id and label, which replaces the data's labels."),
]
SeedOption = Annotated[int, Option("--seed", min=0, max=2**31 - 1, help="The random seed.")]
PolarityOption = Annotated[
    str | None,
    Option(
        "--polarity",
        help="Whether particles are dark or light. By default, inferred from each image's border.",
    ),
]
PixelSizeOption = Annotated[
    float | None, Option("--pixel-um", help="The pixel size, for particle sizes in µm.")
]
OverridesOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a setting; see docs/parameters.md. Repeatable.",
    ),
]
FileColumnOption = Annotated[
    str | None, Option("--file-column", help="A label table's column of file names.")
]
LabelColumnOption = Annotated[
    str | None, Option("--label-column", help="A label table's column of labels.")
]


def _drop_unset_options(**options: Any) -> dict[str, Any]:
    """Drop the options that are None, so that the public function's defaults apply."""
    return {name: value for name, value in options.items() if value is not None}


def _parse_overrides(overrides: list[str] | None) -> dict[str, Any]:
    """Parse NAME=VALUE pairs. A value that isn't valid JSON is a string."""
    settings = {}
    for override in overrides or ():
        name, separator, value = override.partition("=")
        if not separator:
            raise InputError(f"--set takes NAME=VALUE, not '{override}'.")
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings


def _print_detection_summary(particles: ParticleSet, unit: str, output_directory: Path) -> None:
    frame_count = 0 if particles.volumes is None else len(particles.volumes)
    typer.echo(
        f"Found {len(particles):,} particles in {frame_count:,} {unit}(s): {output_directory}"
    )


@app.command("download")
def download_datasets(
    output_directory: Annotated[
        Path, Option("--out", help="The directory for the datasets.")
    ] = Path("data"),
    mirror_directory: Annotated[
        Path | None, Option("--mirror", help="A directory that already contains the downloads.")
    ] = None,
) -> None:
    """Fetch and verify the public datasets."""
    for path in particlelab.download(output_directory, mirror_directory):
        typer.echo(path)


@app.command("reconstruct")
def reconstruct_holograms(
    holograms_path: Annotated[Path, Argument(metavar="holograms", help=_FRAMES_HELP)],
    output_directory: ParticleSetOutputOption,
    wavelength_nm: Annotated[float, Option("--wavelength-nm", help="The laser's wavelength.")],
    pixel_um: Annotated[
        float, Option("--pixel-um", help="The pixel size, after any magnification.")
    ],
    z_min_mm: Annotated[float, Option("--z-min-mm", help="The nearest plane's distance.")],
    z_max_mm: Annotated[float, Option("--z-max-mm", help="The farthest plane's distance.")],
    step_um: Annotated[
        float | None, Option("--step-um", help="The distance between planes (100).")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            "--threshold",
            help="The detection threshold, as a fraction of the background amplitude (0.5).",
        ),
    ] = None,
    min_size_um: Annotated[
        float | None, Option("--min-size-um", help="The minimum major axis of a particle (0).")
    ] = None,
    overrides: OverridesOption = None,
) -> None:
    """Detect the particles in in-line holograms."""
    from particlelab.imaging.reconstruct import ReconstructionSettings

    settings = _drop_unset_options(
        wavelength_nm=wavelength_nm,
        pixel_um=pixel_um,
        z_min_mm=z_min_mm,
        z_max_mm=z_max_mm,
        step_um=step_um,
        threshold=threshold,
        min_size_um=min_size_um,
    )
    settings |= _parse_overrides(overrides)
    # Validate first: as a keyword argument, an unknown name would raise TypeError.
    ReconstructionSettings.parse_values(settings, "reconstruct")
    particles = particlelab.reconstruct(holograms_path, output_directory, **settings)
    _print_detection_summary(particles, "hologram", output_directory)


@app.command("segment")
def segment_frames(
    frames_path: Annotated[Path, Argument(metavar="frames", help=_FRAMES_HELP)],
    output_directory: ParticleSetOutputOption,
    pixel_um: PixelSizeOption = None,
    depth_of_field_cm: Annotated[
        float | None, Option("--depth-of-field-cm", help="The depth of field, for sampled volumes.")
    ] = None,
    threshold: Annotated[
        int | None, Option("--threshold", help="The maximum grey level of an object (185).")
    ] = None,
    min_area_px: Annotated[
        int | None, Option("--min-area-px", help="The minimum area of an object (750).")
    ] = None,
    join_frames: Annotated[
        bool,
        Option(
            "--join-frames/--no-join-frames",
            help="Join objects across the frame boundaries of a line-scan strip.",
        ),
    ] = True,
    overrides: OverridesOption = None,
) -> None:
    """Detect the objects in shadowgraph frames."""
    from particlelab.imaging.segment import SegmentationSettings

    settings = _drop_unset_options(
        pixel_um=pixel_um,
        depth_of_field_cm=depth_of_field_cm,
        join_frames=join_frames,
        threshold=threshold,
        min_area_px=min_area_px,
    )
    settings |= _parse_overrides(overrides)
    # Validate first: as a keyword argument, an unknown name would raise TypeError.
    SegmentationSettings.parse_values(settings, "segment")
    particles = particlelab.segment(frames_path, output_directory, **settings)
    _print_detection_summary(particles, "frame", output_directory)


@app.command("train")
def train_model(
    source_paths: Annotated[list[Path], Argument(metavar="data", help=_SOURCE_HELP)],
    output_directory: ModelOutputOption,
    model_name: Annotated[
        str | None,
        Option("--model", help=f"One of {', '.join(MODEL_NAMES)}. The first is the default."),
    ] = None,
    preset: Annotated[
        str | None,
        Option("--size", help="The hyperparameter preset: quick, standard (the default) or paper."),
    ] = None,
    seed: SeedOption = 0,
    labels_path: LabelsOption = None,
    group_column: Annotated[
        str | None,
        Option(
            "--keep-together",
            metavar="COLUMN",
            help="Assign all particles of a tow or sample to the same split.",
        ),
    ] = None,
    polarity: PolarityOption = None,
    file_column: FileColumnOption = None,
    label_column: LabelColumnOption = None,
    overrides: OverridesOption = None,
) -> None:
    """Train a model on labelled particles. An interrupted run resumes."""
    options = _drop_unset_options(
        model=model_name,
        size=preset,
        labels=labels_path,
        keep_together=group_column,
        polarity=polarity,
        file_column=file_column,
        label_column=label_column,
    )
    settings = _parse_overrides(overrides)
    particlelab.train(source_paths, out=output_directory, seed=seed, settings=settings, **options)


@app.command("fine-tune")
def fine_tune_model(
    model_directory: ModelArgument,
    source_path: DataArgument,
    output_directory: ModelOutputOption,
    labels_path: LabelsOption = None,
    keep_classes: Annotated[
        bool,
        Option(
            "--keep-classes/--replace-classes",
            help="Keep the model's classes that are missing from the labels.",
        ),
    ] = True,
    seed: SeedOption = 0,
    polarity: PolarityOption = None,
    file_column: FileColumnOption = None,
    label_column: LabelColumnOption = None,
) -> None:
    """Adapt a model to a small labelled sample."""
    options = _drop_unset_options(
        labels=labels_path, polarity=polarity, file_column=file_column, label_column=label_column
    )
    particlelab.fine_tune(
        model_directory,
        source_path,
        output_directory,
        keep_classes=keep_classes,
        seed=seed,
        **options,
    )


@app.command("select")
def select_particles(
    model_directory: ModelArgument,
    source_path: InputArgument,
    output_path: Annotated[
        Path, Option("--out", help="The table to label. Previous rounds in it are kept.")
    ],
    particle_count: Annotated[int, Option("-n", min=1, help="The number of particles to add.")],
    predictions_path: Annotated[
        Path | None,
        Option(
            "--predictions",
            help="The predictions for all of INPUT, used to find its rarest particles.",
        ),
    ] = None,
    seed: SeedOption = 0,
    polarity: PolarityOption = None,
    file_column: FileColumnOption = None,
    label_column: LabelColumnOption = None,
) -> None:
    """Select the particles to label for fine-tuning."""
    options = _drop_unset_options(
        predictions=predictions_path,
        polarity=polarity,
        file_column=file_column,
        label_column=label_column,
    )
    table = particlelab.select(
        model_directory, source_path, particle_count, output_path, seed=seed, **options
    )
    typer.echo(f"Fill in the labels in {output_path}. It has {len(table):,} rows.")


@app.command("inspect")
def inspect_dataset(
    source_path: DataArgument,
    sheet_path: Annotated[
        Path | None,
        Option("--sheet", help="The contact sheet, as .png or .pdf. By default, a temporary file."),
    ] = None,
    polarity: PolarityOption = None,
    pixel_um: PixelSizeOption = None,
    file_column: FileColumnOption = None,
    label_column: LabelColumnOption = None,
) -> None:
    """Summarise a dataset, and list its unreadable files."""
    from particlelab.plots.theme import save_figure

    options = _drop_unset_options(
        polarity=polarity, pixel_um=pixel_um, file_column=file_column, label_column=label_column
    )
    inspection = particlelab.inspect(source_path, **options)
    typer.echo(inspection)
    if inspection.classes.empty:
        raise InputError(f"{source_path} contains no usable images.")
    if inspection.examples.crops is not None:
        if sheet_path is None:
            sheet_path = Path(tempfile.mkdtemp(prefix="particlelab-"), "contact-sheet.png")
        save_figure(inspection.plot_contact_sheet(), sheet_path)
        typer.echo(f"\nThe contact sheet is {sheet_path}")


@app.command("classify")
def classify_particles(
    model_directory: ModelArgument,
    source_path: InputArgument,
    output_path: Annotated[
        Path, Option("--out", help="The predictions, as .csv, .parquet, or .zip for EcoTaxa.")
    ],
    polarity: PolarityOption = None,
    pixel_um: PixelSizeOption = None,
    file_column: FileColumnOption = None,
    label_column: LabelColumnOption = None,
    is_frames: Annotated[
        bool, Option("--frames", help="INPUT is raw frames; --set overrides segment's settings.")
    ] = False,
    is_holograms: Annotated[
        bool, Option("--holograms", help="INPUT is holograms; --set specifies their optics.")
    ] = False,
    overrides: OverridesOption = None,
    scheduler_address: Annotated[
        str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Predict each particle's class. An interrupted run resumes."""
    if overrides and not (is_frames or is_holograms):
        raise InputError(f"--set {overrides[0]} requires --frames or --holograms.")
    options = _drop_unset_options(
        polarity=polarity, pixel_um=pixel_um, file_column=file_column, label_column=label_column
    )
    settings = _parse_overrides(overrides)
    particlelab.classify(
        model_directory,
        source_path,
        output_path,
        segment=settings if is_frames else None,
        reconstruct=settings if is_holograms else None,
        scheduler=scheduler_address,
        **options,
    )


@app.command("audit")
def draw_audit_sample(
    predictions_path: PredictionsArgument,
    output_path: Annotated[
        Path, Option("--out", help="The table to label. An existing audit is extended.")
    ],
    particle_count: Annotated[int, Option("-n", min=1, help="The number of particles to label.")],
    seed: SeedOption = 0,
) -> None:
    """Sample particles to label, for count's intervals."""
    table = particlelab.audit(predictions_path, particle_count, output_path, seed=seed)
    typer.echo(f"Fill in the labels in {output_path}, from the top. It has {len(table):,} rows.")


@app.command("count")
def estimate_counts(
    predictions_path: PredictionsArgument,
    audit_path: Annotated[
        Path, Option("--audit", help="The audit table, labelled in order from its first row.")
    ],
    output_path: Annotated[Path, Option("--out", help="The counts, as .csv or .parquet.")],
    group_columns: Annotated[
        list[str] | None,
        Option("--by", metavar="COLUMN", help="Group the counts by this column. Repeatable."),
    ] = None,
    size_bins_um: Annotated[
        str | None,
        Option("--size-bins", metavar="EDGES", help="Bin edges in µm, such as 25,50,100."),
    ] = None,
    volumes_path: Annotated[
        Path | None,
        Option("--volumes", help="A table with volume_m3, or a particle set, for concentrations."),
    ] = None,
    bulk_quantity: Annotated[
        str | None, Option("--content", help="water or biovolume, per m³ of the volumes.")
    ] = None,
    mass_laws: Annotated[
        list[str] | None,
        Option(
            "--mass-law",
            metavar="CLASS=A,B",
            help="The class's mass is A × size^B, in kg and m. Repeatable.",
        ),
    ] = None,
    plot_path: Annotated[
        Path | None, Option("--plot", help="A figure of the counts, as .png or .pdf.")
    ] = None,
    precision: Annotated[
        float | None,
        Option(
            "--precision",
            help="Estimate the additional labels needed for a margin of this fraction of each "
            "count.",
        ),
    ] = None,
) -> None:
    """Estimate each class's true count, with a 95 % interval."""
    parsed_laws = (law.rpartition("=") for law in mass_laws or ())
    counts = particlelab.count(
        predictions_path,
        audit_path,
        output_path,
        by=group_columns or (),
        size_bins_um=size_bins_um.split(",") if size_bins_um else (),
        volumes=volumes_path,
        content=bulk_quantity,
        mass_laws={name: coefficients.split(",") for name, _, coefficients in parsed_laws},
        precision=precision,
    )
    typer.echo(f"The counts are in {output_path}.")
    if plot_path:
        from particlelab.plots.theme import save_figure

        save_figure(particlelab.plot_counts(counts), plot_path)


def main() -> None:
    """Run the command line, and report an input error without a traceback."""
    with handle_cli_errors():
        app()


if __name__ == "__main__":
    main()
