"""The labelling widget, in Python and in JupyterLab."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from particlelab import InputError, audit, classify, count, label, select
from particlelab.io.tables import read_table

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")


def test_widget_applies_out_of_order_messages_in_sequence(new_shapes, tmp_path):
    table_path = tmp_path / "selected.csv"
    table_path.write_text("id,label\n" + "".join(f"bar/{index}.png,\n" for index in range(4)))
    widget = label(table_path, new_shapes, ["bar", "disc", "ring"], who="tester")
    keys = ["2", "1", "u", "3", "z", "1"]
    with ThreadPoolExecutor(3) as pool:
        for sequence_number in (4, 1, 0, 5, 3, 2):
            action = {"key": keys[sequence_number]}
            pool.submit(widget.receive_message, "sender", sequence_number, action)
    assert read_table(table_path)["label"].tolist() == ["disc", "bar", "unsure", "bar"]


def test_widget_labels_audit_in_draw_order_without_suggestions(compact, new_shapes, tmp_path):
    predictions, path = classify(compact, new_shapes), tmp_path / "audit.csv"
    audit(predictions, 20, path).assign(suggestion="bar")[::-1].to_csv(path, index=False)
    widget = label(path, new_shapes, compact, who="a", pixel_um=10)
    assert set(widget.view["suggestions"]) == {""}
    assert widget.tiles[0]["scaleBarText"].endswith("0 µm")
    for key in ["Enter", *"123u"]:
        widget.apply_action(key=key)
    counts = count(predictions, path)
    assert (counts["audited"][0], counts["unsure"][0]) == (4, 1)


def test_label_rejects_ids_missing_from_source(new_shapes, tmp_path):
    (tmp_path / "table.csv").write_text("id,label\n1.png,\n")
    with pytest.raises(InputError, match=r"look like 'bar/0\.png'"):
        label(tmp_path / "table.csv", new_shapes)


@pytest.fixture(name="notebook_url")
def start_jupyterlab(tmp_path):
    """Serve `tmp_path` from an isolated JupyterLab, and yield the URL of label.ipynb."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, token = listener.getsockname()[1], secrets.token_hex()
    directory_names = ("CONFIG_DIR", "DATA_DIR", "RUNTIME_DIR")
    environment = {f"JUPYTER_{name}": str(tmp_path / f".{name}") for name in directory_names}
    options = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | environment | {"JUPYTER_TOKEN": token},
    )
    while not any(tmp_path.glob(".RUNTIME_DIR/jpserver-*.json")):
        assert server.poll() is None
        time.sleep(0.1)
    yield f"http://127.0.0.1:{port}/lab/tree/label.ipynb?token={token}"
    server.terminate()
    server.wait()


@pytest.mark.skipif(not CHROMIUM_PATH and not os.environ.get("CI"), reason="needs Chromium")
def test_widget_handles_keys_undo_and_kernel_restart_in_jupyterlab(
    compact, new_shapes, tmp_path, notebook_url
):
    selected = select(compact, new_shapes, 24, tmp_path / "selected.csv")
    code = (
        f"import particlelab\nparticlelab.label('selected.csv', {str(new_shapes)!r}, who='tester')"
    )
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=metadata)
    nbformat.write(notebook, tmp_path / "label.ipynb")
    session_context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM_PATH).new_page(
            viewport={"width": 1300, "height": 1000}
        )
        page.set_default_timeout(120_000)
        page.goto(notebook_url)

        def run_all_cells():
            connection_status = f"{session_context}?.session?.kernel?.connectionStatus"
            page.wait_for_function(f"{connection_status} === 'connected'")
            page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")

        run_all_cells()
        page.locator(".pl-tile").first.click()
        for key in ("2", "Enter", "u", "3", "z", "n"):
            page.keyboard.press(key)
        page.keyboard.type("<b>new</b> x")
        page.keyboard.press("Enter")
        page.keyboard.press("4")
        expected = ["disc", selected["suggestion"][1], "unsure", "<b>new</b> x", "<b>new</b> x"]
        expect(page.locator(".pl-label")).to_have_text(expected)
        page.screenshot(path=tmp_path / "widget.png")

        page.evaluate(f"{session_context}.restartKernel()")
        page.evaluate("window.jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        expect(page.locator(".pl-tile")).to_have_count(0)
        run_all_cells()
        expect(page.locator(".pl-label")).to_have_text(expected)
        page.locator(".pl-current").click()
        page.keyboard.press("u")
        expect(page.locator(".pl-status")).to_have_text("6 of 24 labelled")
        # No key press triggered a JupyterLab shortcut.
        expect(page.locator(".jp-Cell")).to_have_count(1)
    assert read_table(tmp_path / "selected.csv")["label"].tolist()[:6] == [*expected, "unsure"]
    log = pd.read_csv(tmp_path / "selected.tester.log.csv", parse_dates=["labelled_at"])
    assert (len(log), set(log["labeller"])) == (8, {"tester"})
    assert log["labelled_at"].is_monotonic_increasing
