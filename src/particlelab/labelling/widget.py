"""The labelling widget.

All state is in the kernel. The browser only renders it and sends actions, so every label that it
displays has been saved.
"""

import base64
import getpass
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anywidget
import cv2
import pandas as pd
import traitlets

from particlelab.core.errors import InputError
from particlelab.core.files import require_path
from particlelab.core.models.classifier import Classifier
from particlelab.core.particles.labels import normalise_labels
from particlelab.core.particles.particle_set import ParticleSet
from particlelab.io.images import Polarity, render_crop
from particlelab.io.label_files import UNSURE, validate_ids
from particlelab.io.reader import ParticleInput, Reader
from particlelab.labelling.annotation_store import AnnotationStore
from particlelab.registry.store import read_model_card

MAX_TABLE_ROWS = 20_000
_GRID_COLUMNS, _GRID_ROWS = 6, 3
_TILES_PER_PAGE = _GRID_COLUMNS * _GRID_ROWS
_MAX_TILE_SIDE_PX = 384
_CLASS_KEYS = "1234567890abcdefghijklmopqrstvwxy"
"""The keyboard shortcut of each class. The keys n, u and z are reserved."""
_CURSOR_OFFSETS = {
    "ArrowLeft": -1,
    "ArrowRight": 1,
    "ArrowUp": -_GRID_COLUMNS,
    "ArrowDown": _GRID_COLUMNS,
    "PageUp": -_TILES_PER_PAGE,
    "PageDown": _TILES_PER_PAGE,
}
_SCALE_BAR_LENGTHS = [step * 10.0**exponent for exponent in range(-3, 8) for step in (1, 2, 5)]


def _render_tile(particles: ParticleSet, row: int) -> dict[str, Any]:
    """Return a base64 PNG, and a scale bar whose length is a fraction of its longer side."""
    image, metadata = render_crop(particles.images[row]), particles.table.iloc[row]
    side_px = max(image.shape)
    if side_px > _MAX_TILE_SIDE_PX:
        shape = [max(round(side * _MAX_TILE_SIDE_PX / side_px), 1) for side in image.shape[::-1]]
        image = cv2.resize(image, shape, interpolation=cv2.INTER_AREA)
    size_um = pd.to_numeric(metadata.get("size_um"), errors="coerce")
    if size_um > 0 and metadata["size_px"] > 0:
        side_length, unit = side_px * size_um / metadata["size_px"], "µm"
    else:
        side_length, unit = side_px, "px"
    bar_length = max(
        (length for length in _SCALE_BAR_LENGTHS if length <= side_length / 2), default=side_length
    )
    return {
        "png": base64.b64encode(cv2.imencode(".png", image)[1]).decode(),
        "scaleBarFraction": float(bar_length / side_length),
        "scaleBarText": f"{bar_length:g} {unit}",
    }


class LabellingWidget(anywidget.AnyWidget):
    """A paginated grid of particles to label by keyboard or mouse. `label` creates one.

    Attributes
    ----------
    tiles : list of dict
        The current page's images and scale bars. An unreadable particle has an empty dict.
    view : dict
        The rest of the state that widget.js renders. It is separate from `tiles`, so that images
        are sent only when the page changes.
    """

    _esm = Path(__file__).with_name("widget.js")
    _css = Path(__file__).with_name("widget.css")
    tiles = traitlets.List[dict[str, Any]]().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(
        self, store: AnnotationStore, particles: ParticleSet, classes: Sequence[str]
    ) -> None:
        super().__init__()
        self._store, self._particles = store, particles
        table = store.table
        is_audit = "design" in table
        if is_audit and "order" in table:
            table = table.sort_values("order", key=lambda n: pd.to_numeric(n, errors="coerce"))
        self._ids = table["id"].tolist()
        self._particle_rows = pd.Index(particles.table["id"]).get_indexer(self._ids)
        # Suggestions would bias an audit's labels.
        if is_audit or "suggestion" not in table:
            self._suggestions = [""] * len(table)
        else:
            self._suggestions = table["suggestion"].fillna("").tolist()
        names = pd.Series([*classes, *sorted({*self._suggestions, *table["label"]})], dtype="str")
        unique_names = normalise_labels(names, [*classes, UNSURE]).dropna().unique().tolist()
        self._classes = [name for name in unique_names if name != UNSURE]
        self._undo_stack: list[tuple[int, str]] = []
        self._cursor, self._page_index = self._find_next_unlabelled(0), -1
        self._lock, self._next_sequence_numbers = threading.RLock(), Counter[str]()
        self._pending_actions: dict[tuple[str, int], dict[str, Any]] = {}
        self.on_msg(lambda _, message, __: self.receive_message(**message))
        self._update_view()

    def _get_labels(self) -> list[str]:
        return self._store.table.set_index("id")["label"].reindex(self._ids, fill_value="").tolist()

    def _find_next_unlabelled(self, start: int) -> int:
        """Return the first unlabelled index from `start`, wrapping at the end of the table."""
        labels = self._get_labels()
        indices = (*range(start, len(labels)), *range(start))
        return next((index for index in indices if not labels[index]), min(start, len(labels) - 1))

    def _assign_label(self, label: str) -> None:
        """Save `label` for the current particle, and advance. An empty label has no effect."""
        known_labels = [*self._classes, UNSURE]
        label = normalise_labels(pd.Series([label], dtype="str"), known_labels).fillna("")[0]
        if not label:
            return
        previous_label = self._get_labels()[self._cursor]
        self._store.write_label(self._ids[self._cursor], label)
        self._undo_stack.append((self._cursor, previous_label))
        if label not in known_labels:
            self._classes.append(label)
        self._cursor = self._find_next_unlabelled(self._cursor + 1)

    def _handle_key(self, key: str) -> None:
        key_labels = dict(zip(_CLASS_KEYS, self._classes, strict=False))
        key_labels |= {"u": UNSURE, "Enter": self._suggestions[self._cursor]}
        if key in key_labels:
            self._assign_label(key_labels[key])
        elif key in _CURSOR_OFFSETS:
            self._cursor = min(max(self._cursor + _CURSOR_OFFSETS[key], 0), len(self._ids) - 1)
        elif key in ("z", "Backspace") and self._undo_stack:
            # Pop after writing, so that a failed undo can be retried.
            index, previous_label = self._undo_stack[-1]
            self._store.write_label(self._ids[index], previous_label)
            self._undo_stack.pop()
            self._cursor = index

    def apply_action(self, key: str = "", label: str = "", tile_index: int | None = None) -> None:
        """Apply a user action, and update the view. A failure to save is displayed, not raised.

        Parameters
        ----------
        key : str, optional
            A pressed key, named as in JavaScript's ``KeyboardEvent.key``.
        label : str, optional
            A label for the current particle. An unknown one becomes a new class.
        tile_index : int, optional
            The tile of the current page to move the cursor to.
        """
        try:
            if tile_index is not None:
                self._cursor = self._page_index * _TILES_PER_PAGE + tile_index
            self._assign_label(label)
            self._handle_key(key)
        except (InputError, OSError) as error:
            self._update_view(f"The label was not saved to the table: {error}")
        else:
            self._update_view()

    def receive_message(self, sender_id: str, sequence_number: int, action: dict[str, Any]) -> None:
        """Apply each sender's actions in order of `sequence_number`, which starts at 0.

        A kernel may deliver messages concurrently or out of order, so early ones are buffered.
        """
        with self._lock:
            self._pending_actions[sender_id, sequence_number] = action
            while (
                message_id := (sender_id, self._next_sequence_numbers[sender_id])
            ) in self._pending_actions:
                try:
                    self.apply_action(**self._pending_actions.pop(message_id))
                finally:
                    self._next_sequence_numbers[sender_id] += 1

    def _update_view(self, error_message: str = "") -> None:
        labels, page_index = self._get_labels(), self._cursor // _TILES_PER_PAGE
        page = slice(page_index * _TILES_PER_PAGE, (page_index + 1) * _TILES_PER_PAGE)
        with self.hold_sync():
            if page_index != self._page_index:
                self._page_index = page_index
                self.tiles = [
                    _render_tile(self._particles, row) if row >= 0 else {}
                    for row in self._particle_rows[page]
                ]
            self.view = {
                "ids": self._ids[page],
                "labels": labels[page],
                "suggestions": self._suggestions[page],
                "cursor": self._cursor % _TILES_PER_PAGE,
                "classes": [[_CLASS_KEYS[i : i + 1], name] for i, name in enumerate(self._classes)],
                "status": f"{sum(map(bool, labels))} of {len(labels)} labelled",
                "errorMessage": error_message,
            }


def label(
    table: str | Path,
    source: ParticleInput,
    classes: Sequence[str] | str | Path | Classifier = (),
    *,
    who: str | None = None,
    log: str | Path | None = None,
    polarity: Polarity | None = None,
    pixel_um: float | None = None,
    features: Sequence[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
) -> LabellingWidget:
    """Create a Jupyter widget for labelling the particles of a table from `select` or `audit`.

    Each label is written immediately to an append-only log, and then to the table.

    Parameters
    ----------
    table : str or pathlib.Path
        A table with the columns ``id`` and ``label``, and at most 20,000 rows. It is updated in
        place.
    source : str, pathlib.Path or ParticleSet
        The particles that the ids refer to.
    classes : sequence of str, str, pathlib.Path or Classifier, optional
        Class names, or a model or model directory that provides them. The table's labels and
        displayed suggestions are added, and more can be typed in the widget.
    who : str, optional
        The annotator's name, for the log. Defaults to the login name.
    log : str or pathlib.Path, optional
        The log file. Defaults to ``<table stem>.<who>.log.csv``, in the table's directory.
    polarity, pixel_um, features, file_column, label_column : optional
        How to read `source`; see `read_particles`. With `pixel_um`, scale bars are in µm.

    Returns
    -------
    LabellingWidget
        Jupyter displays it if it is the last expression of a cell.

    Raises
    ------
    InputError
        If `table` has an id that isn't in `source`.

    Examples
    --------
    >>> import particlelab
    >>> particles = particlelab.simulate_particles(2)
    >>> particles.table[["id"]].assign(label="").to_csv("sample.csv", index=False)
    >>> widget = particlelab.label("sample.csv", particles, particles.classes, who="ab")
    >>> widget.apply_action(key="1")  # The same as pressing 1 in the browser.
    >>> widget.view["status"]
    '1 of 6 labelled'
    >>> particlelab.attach_labels(particles, "sample.csv").classes
    ['chaetognath']
    """
    store = AnnotationStore(
        require_path(table), who or getpass.getuser(), Path(log) if log else None
    )
    if len(store.table) > MAX_TABLE_ROWS:
        raise InputError(
            f"table={table} has {len(store.table):,} rows; the maximum is {MAX_TABLE_ROWS:,}. "
            "Choose a subset with `select`."
        )
    if isinstance(classes, Classifier):
        classes = classes.classes
    elif isinstance(classes, str | Path):
        classes = read_model_card(require_path(classes)).classes
    read_options = {
        "polarity": polarity,
        "pixel_um": pixel_um,
        "features": features,
        "file_column": file_column,
        "label_column": label_column,
    }
    reader = Reader(source, read_options)
    # Also read the source's first particle, so that `validate_ids` can show an example id.
    particles = reader.read_particles({*store.table["id"], next(reader.source.iter_ids(), "")})
    validate_ids(particles, pd.Index(store.table["id"]), table)
    return LabellingWidget(store, particles, classes)
