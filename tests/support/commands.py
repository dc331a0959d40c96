"""Run the command line in a subprocess."""

import subprocess
import sys


def build_command(*arguments):
    return [sys.executable, "-m", "particlelab.cli", *map(str, arguments)]


def run_cli(*arguments, cwd=None):
    command = build_command(*arguments)
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
