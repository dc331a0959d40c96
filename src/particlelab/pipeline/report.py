"""Write a study's figures, tables, claims and summary to its report directory."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from particlelab.core.files import write_file_atomically, write_json
from particlelab.io.tables import write_table
from particlelab.pipeline.collection import Collection
from particlelab.pipeline.formatting import VERDICTS, escape_markdown, format_markdown_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUBDIRECTORIES = ("figures", "pdf", "tables", "galleries")
_PAPER_NAMES = {"cloud-cnn": "Cloud", "ichthynet": "IchthyNet"}
_MAX_DISPLAYED_ROWS = 30


def _round_metrics(value: Any) -> Any:
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _round_metrics(item) for key, item in value.items()}
    return round(float(value), 4) if math.isfinite(value) else None


class Report:
    """The report of one study on one collection.

    `open_study` returns one as `report`. `add_figure`, `add_table` and `claim` each record an item
    and display it in the notebook. `write_summary` then writes summary.md, metrics.json and
    about.json.

    Parameters
    ----------
    directory : Path
        The output directory. It is created if necessary.
    study : str
        The name of the study.
    data : Collection
        The collection that the study runs on.
    """

    def __init__(self, directory: Path, study: str, data: Collection) -> None:
        self._directory, self._study, self._data = directory, study, data
        self._sections: dict[str, str] = {}
        self._reproduces: dict[str, list[str]] = {}
        self._claims: dict[str, dict[str, Any]] = {}
        for name in _SUBDIRECTORIES:
            (directory / name).mkdir(parents=True, exist_ok=True)

    def __repr__(self) -> str:
        claim_count = len(self._claims)
        return (
            f"<Report of study {self._study!r} on collection {self._data.name!r}: "
            f"{len(self._sections) - claim_count} figure(s) or table(s), {claim_count} claim(s), "
            f"in {self._directory}>"
        )

    def _add_section(
        self, relative_path: str, caption: str, reproduces: str | None, body: str
    ) -> str:
        caption = escape_markdown(caption)
        if reproduces:
            self._reproduces.setdefault(reproduces, []).append(relative_path)
            caption = f"**As {reproduces}.** {caption}"
        self._sections[relative_path] = f"{caption}\n\n{body}"
        return caption

    def add_figure(
        self,
        figure: Figure,
        name: str,
        caption: str,
        reproduces: str | None = None,
        *,
        shows_particles: bool = False,
    ) -> None:
        """Save `figure` as PNG and PDF, close it, and display it.

        Parameters
        ----------
        figure : matplotlib.figure.Figure
        name : str
            The stem of the file names.
        caption : str
            Plain text.
        reproduces : str, optional
            The item of a paper that the figure corresponds to, such as "Cloud Fig. 7".
        shows_particles : bool, default False
            Whether the figure contains particle images. Unless all data are simulated, it is then
            saved in `galleries/`, which git ignores.
        """
        import matplotlib.pyplot as plt
        from IPython.display import Image, Markdown, display

        has_simulated_data = self._data.all_particles.info.simulated
        is_private = shows_particles and not self._is_fully_simulated
        png_directory, pdf_directory = (
            ("galleries", "galleries") if is_private else ("figures", "pdf")
        )
        relative_path = f"{png_directory}/{name}.png"
        if has_simulated_data:
            figure.supxlabel("Simulated data", x=0.995, ha="right", fontsize=6, color="0.4")
        figure.savefig(self._directory / relative_path)
        figure.set_layout_engine("none")  # Recomputing the layout for the PDF is slow.
        figure.savefig(
            self._directory / pdf_directory / f"{name}.pdf", metadata={"CreationDate": None}
        )
        plt.close(figure)
        body = f"![{name}]({relative_path})"
        if is_private:
            body += "\n\nIt shows real images, so it is kept out of git."
        caption = self._add_section(relative_path, caption, reproduces, body)
        display(
            Image(self._directory / relative_path, width=round(figure.get_figwidth() * 130)),
            Markdown(caption),
        )

    def add_table(
        self,
        table: pd.DataFrame,
        name: str,
        caption: str,
        reproduces: str | None = None,
        *,
        show: bool = True,
    ) -> None:
        """Save `table` as CSV, rounded to five decimals, and display its first rows.

        Parameters
        ----------
        table : DataFrame
            A named index is written as columns. An unnamed index is dropped.
        name : str
            The stem of the file name.
        caption : str
            Plain text.
        reproduces : str, optional
            The item of a paper that the table corresponds to, such as "Cloud Table 1".
        show : bool, default True
            If False, the notebook and the summary omit the rows.
        """
        from IPython.display import Markdown, display

        table = table.reset_index(drop=not any(table.index.names))
        relative_path = f"tables/{name}.csv"
        write_table(table.round(5), self._directory / relative_path)
        markdown_table = (
            f"{format_markdown_table(table.head(_MAX_DISPLAYED_ROWS))}\n\n" if show else ""
        )
        caption = self._add_section(
            relative_path,
            caption,
            reproduces,
            f"{markdown_table}[All {len(table):,} rows]({relative_path})",
        )
        display(Markdown(f"{caption}\n\n{markdown_table}"))

    def claim(self, where: str, claim: str, measured: str, *, held: bool | None) -> None:
        """Record a paper's claim with the measured result and the verdict.

        The claim is ignored if the collection follows the other paper.

        Parameters
        ----------
        where : str
            The location in the paper, starting with "Cloud" or "IchthyNet".
        claim : str
            The claim. The index merges claims with the same `where` and `claim` across reports.
        measured : str
            The result on these data.
        held : bool or None
            Whether the claim held, or None if these data can't test it.
        """
        from IPython.display import Markdown, display

        if where.startswith(_PAPER_NAMES[self._data.params.paper]):
            held = None if held is None else bool(held)
            self._claims[claim] = {"where": where, "measured": measured, "held": held}
            text = (
                f"{where}: {escape_markdown(claim)}. "
                f"**{VERDICTS[held]}** here: {escape_markdown(measured)}."
            )
            self._sections[claim] = text
            display(Markdown(text))

    @property
    def _is_fully_simulated(self) -> bool:
        return all(particles.info.simulated for particles in self._data.datasets.values())

    def _write_files(
        self, lead_paragraph: str, metrics: Mapping[str, Any], skip_reason: str | None
    ) -> None:
        data = self._data
        if self._is_fully_simulated:
            data_origin = "simulated"
        elif data.all_particles.info.simulated:
            data_origin = "partly simulated"
        else:
            data_origin = "real"
        dataset_list = ", ".join(data.dataset_names)
        description = (
            f"Size `{data.preset}`, on **{data_origin} data**: "
            f"collection `{data.name}` ({dataset_list})."
        )
        paragraphs = [
            f"# {self._study}",
            f"{description} {escape_markdown(data.params.note)}".strip(),
            lead_paragraph,
            *self._sections.values(),
        ]
        with write_file_atomically(self._directory / "summary.md") as temporary_path:
            temporary_path.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
        # DVC warns about an empty output directory, but parses any file in figures/ as a plot.
        for directory in (self._directory / name for name in _SUBDIRECTORIES if name != "figures"):
            if not any(directory.iterdir()):
                (directory / ".gitkeep").touch()
        write_json(self._directory / "metrics.json", _round_metrics(metrics))
        metadata = {
            "project": data.project.name,
            "collection": data.name,
            "size": data.preset,
            "datasets": data.dataset_names,
            "data": data_origin,
            "left_out": skip_reason,
            "reproduces": self._reproduces,
            "claims": self._claims,
        }
        write_json(self._directory / "about.json", metadata)

    def write_summary(self, finding: str, **metrics: Any) -> None:
        """Write summary.md, metrics.json and about.json, and display the finding.

        Parameters
        ----------
        finding : str
            The result of the study, in plain text.
        **metrics : float, Series or mapping
            The values for metrics.json, which are rounded to four decimals. They must be
            reproducible, so exclude timings.
        """
        from IPython.display import Markdown, display

        lead_paragraph = f"**Finding.** {escape_markdown(finding)}"
        self._write_files(lead_paragraph, metrics, None)
        display(Markdown(lead_paragraph))

    def write_skip_summary(self, reason: str) -> None:
        """Write the report of a study that was skipped for `reason`."""
        self._write_files(f"This study is left out: {escape_markdown(reason)}.", {}, reason)
