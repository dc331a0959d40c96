"""The exception for invalid input."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, argument or setting is invalid. The message says which, and how to correct it.

    The command line prints the message without a traceback.

    Examples
    --------
    >>> import particlelab
    >>> try:
    ...     particlelab.read_particles("missing-directory")
    ... except particlelab.InputError as error:
    ...     print(error)
    missing-directory doesn't exist.
    """


def create_unknown_name_error(
    description: str, name: str, valid_names: Iterable[str]
) -> InputError:
    """Create an error that suggests the closest of `valid_names`, or lists them all."""
    choices = list(valid_names)
    matches = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {description} '{name}'. {hint}")
