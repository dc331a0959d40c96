"""Small copies of the DVC project, for tests that run it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]


class ProjectCopy:
    """A git and DVC repository in `directory`, optionally limited to the names in `studies`."""

    def __init__(self, directory, studies=None):
        self.directory = directory
        for name in ("src", "notebooks", "labels"):
            shutil.copytree(
                ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        for name in ("data.dvc", "dvc.yaml", "params.yaml", ".gitignore", ".dvcignore"):
            shutil.copy(ROOT / name, directory)
        if studies:
            self.edit_yaml("dvc.yaml", lambda stages: stages["vars"][1].update(study_names=studies))
        self.run_git("init")
        self.run_dvc("init")

    def edit_yaml(self, name, modify):
        yaml = YAML()
        content = yaml.load(self.directory / name)
        modify(content)
        yaml.dump(content, self.directory / name)

    def run_command(self, *command, expect_success=True):
        result = subprocess.run(
            command,
            cwd=self.directory,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        assert (result.returncode == 0) == expect_success, result.stdout
        return result.stdout

    def run_git(self, *arguments):
        return self.run_command("git", *arguments)

    def run_dvc(self, *arguments, expect_success=True):
        return self.run_command(
            sys.executable, "-m", "dvc", *arguments, expect_success=expect_success
        )

    def run_repro(self):
        """Run `dvc repro`, and return the names of the stages that ran."""
        return set(re.findall(r"Running stage '(.+?)'", self.run_dvc("repro", "--no-run-cache")))
