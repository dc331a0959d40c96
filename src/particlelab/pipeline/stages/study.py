"""Run one study's notebook on one collection, or record why it can't run."""

import json
import logging
import os
import sys
import tempfile
from pathlib import Path

from particlelab.core.errors import InputError
from particlelab.core.files import write_json
from particlelab.pipeline.collection import Collection
from particlelab.pipeline.project import Project, run_stage
from particlelab.pipeline.report import Report
from particlelab.pipeline.requirements import find_skip_reason

log = logging.getLogger("particlelab")

_KERNEL_NAME = "particlelab-stage"


def _execute_notebook(notebook_path: Path, executed_path: Path, parameters: dict[str, str]) -> None:
    import papermill
    from traitlets.config import Config

    with tempfile.TemporaryDirectory() as directory:
        # Register this interpreter as a kernel: "python3" may be a different environment.
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        kernel_spec = {"argv": command, "display_name": _KERNEL_NAME, "language": "python"}
        write_json(Path(directory) / "kernels" / _KERNEL_NAME / "kernel.json", kernel_spec)
        os.environ["JUPYTER_PATH"] = directory
        # Use IPC in a private directory: TCP would expose outputs to other users of the machine.
        socket_options = (
            {"transport": "ipc", "ip": f"{directory}/kernel"} if os.name == "posix" else {}
        )
        try:
            papermill.execute_notebook(
                notebook_path,
                executed_path,
                parameters,
                kernel_name=_KERNEL_NAME,
                log_output=True,
                config=Config(KernelManager=socket_options),
                progress_bar=False,
                request_save_on_cell_execute=False,
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == InputError.__name__:
                raise InputError(error.evalue) from None
            sys.exit(f"{error}\nThe partially executed notebook is {executed_path}.")


def run_study(project: Project, size: str, collection: str, name: str) -> None:
    """Execute the notebook of study `name`, or write a report with the reason for skipping it."""
    data = Collection(project, collection, size)
    directory = project.get_report_directory(size, collection) / name
    notebook_path = project.artifacts_directory / "notebooks" / f"{name}.ipynb"
    executed_path = directory / "executed.ipynb"
    content = json.loads(notebook_path.read_bytes())
    if reason := find_skip_reason(name, data):
        log.info("%s is left out for %s: %s.", name, collection, reason)
        Report(directory, name, data).write_skip_summary(reason)
        content["cells"] = [
            content["cells"][0] | {"source": (directory / "summary.md").read_text("utf-8")}
        ]
    else:
        directory.mkdir(parents=True, exist_ok=True)
        _execute_notebook(
            notebook_path,
            executed_path,
            {"project": ".", "collection": collection, "size": size, "out": str(directory)},
        )
        content["cells"] = json.loads(executed_path.read_bytes())["cells"]
    write_json(executed_path, content)


if __name__ == "__main__":
    run_stage(run_study)
