"""Logging configuration, and error reporting for the command line."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from particlelab.core.errors import InputError


def show_messages() -> None:
    """Print the status messages that the command line prints.

    This sets the ``particlelab`` logger's level to ``INFO``, and adds a handler for standard
    error unless logging is already configured. Without it, only warnings are printed.

    Examples
    --------
    >>> import particlelab
    >>> import logging
    >>> particlelab.show_messages()
    >>> logging.getLogger("particlelab").isEnabledFor(logging.INFO)
    True

    To print only warnings again:

    >>> logging.getLogger("particlelab").setLevel(logging.NOTSET)
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("particlelab").setLevel(logging.INFO)


@contextmanager
def handle_cli_errors() -> Iterator[None]:
    """Show status messages, and exit without a traceback on input, I/O and memory errors."""
    show_messages()
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Split the input into smaller parts.")
