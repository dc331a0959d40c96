"""Copy the notebooks without outputs, so that an interactive run invalidates no study."""

import json

from particlelab.core.files import write_json
from particlelab.pipeline.project import Project, run_stage

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def strip_notebooks(project: Project) -> None:
    """Copy each notebook to artifacts/, keeping only the source and tags of non-empty cells."""
    for path in sorted((project.root / "notebooks").glob("*.ipynb")):
        cells = [
            {
                "cell_type": cell["cell_type"],
                "id": f"cell-{index}",
                "metadata": {"tags": cell["metadata"].get("tags", [])},
                "source": "".join(cell["source"]),
                **({"execution_count": None, "outputs": []} if cell["cell_type"] == "code" else {}),
            }
            for index, cell in enumerate(json.loads(path.read_bytes())["cells"])
            if cell["source"]
        ]
        notebook = {
            "cells": cells,
            "metadata": {"kernelspec": KERNELSPEC},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        write_json(project.artifacts_directory / "notebooks" / path.name, notebook)


if __name__ == "__main__":
    run_stage(strip_notebooks)
