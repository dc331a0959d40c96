"""Grouped counts and concentrations, from Python and from the command line."""

import pandas as pd
import pytest

from particlelab import count
from tests.support.audits import VOLUMES, draw_labelled_audit, simulate_predictions
from tests.support.commands import run_cli


def test_count_groups_concentrations_by_volume_column_and_size_bin():
    predictions = simulate_predictions()
    volumes = pd.DataFrame(
        {"frame": [f"f{i}" for i in range(6)], "volume_m3": 2.0, "tow": ["a", "A", 2, 2, 2, 3]}
    )
    sample = draw_labelled_audit(predictions, 256)
    counts = count(predictions, sample, by="tow", size_bins_um=[30, 60], volumes=volumes)
    assert counts["count"].sum() == pytest.approx(len(predictions), abs=1)
    assert sorted(set(counts["size_from_um"])) == [0, 30, 60]
    assert counts.groupby("tow")["volume_m3"].first().tolist() == [6, 2, 4]
    expected_per_m3 = (counts["count"] / counts["volume_m3"]).tolist()
    assert counts["per_m3"].tolist() == pytest.approx(expected_per_m3, abs=0.03)
    empty_tow = counts[counts["tow"] == "3"]
    assert (empty_tow["per_m3"] == 0).all()
    # The upper Poisson limit of a count of zero is 3.69.
    assert empty_tow["per_m3_high"].tolist() == pytest.approx([3.69 / 2] * 9, rel=0.15)


def test_count_reaches_precision_with_recommended_additional_labels():
    predictions = simulate_predictions()
    counts = count(predictions, draw_labelled_audit(predictions, 128), precision=0.08)
    additional_count = int(counts.set_index("label").loc["ice", "more_labels"])
    assert 0 < additional_count < len(predictions) - 128
    counts = count(predictions, draw_labelled_audit(predictions, 128 + additional_count))
    ice = counts.set_index("label").loc["ice"]
    assert (ice["high"] - ice["low"]) / 2 <= 0.08 * ice["count"]


def test_count_command_accepts_audit_saved_by_spreadsheet(tmp_path):
    predictions = simulate_predictions()
    predictions.drop(columns="true_label").to_csv(tmp_path / "predictions.csv", index=False)
    result = run_cli("audit", "predictions.csv", "-n", 100, "--out", "audit.csv", cwd=tmp_path)
    assert result.returncode == 0
    sample = pd.read_csv(tmp_path / "audit.csv", dtype=str)
    assert sample["label"].isna().all()
    true_labels = sample["id"].map(predictions.set_index("id")["true_label"])
    sample["label"] = true_labels.str.upper().replace("RARE", "rare")
    sample.to_csv(tmp_path / "audit.csv", sep=";", index=False, encoding="utf-8-sig")

    command = "count predictions.csv --audit audit.csv --out counts.csv"
    result = run_cli(*command.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    expected = count(predictions, draw_labelled_audit(predictions, 100))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "counts.csv"), expected, check_dtype=False)


def test_count_command_plots_spectrum_and_gives_empty_frame_an_upper_limit(tmp_path):
    predictions = simulate_predictions()
    sample = draw_labelled_audit(predictions, 200)
    for name, table in {"predictions": predictions, "audit": sample, "volumes": VOLUMES}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    command = (
        "count predictions.csv --audit audit.csv --volumes volumes.csv --out counts.csv "
        "--plot counts.png --by frame --size-bins 25,50,100,200 --content water "
        "--mass-law rare=0.02,2"
    )
    result = run_cli(*command.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    counts = pd.read_csv(tmp_path / "counts.csv").query("size_from_um == 50")
    assert counts["per_m3_um"].tolist() == pytest.approx((counts["per_m3"] / 50).tolist())
    empty_frame = counts[counts["frame"] == "f4"]
    assert (empty_frame["water_g_per_m3"] == 0).all()
    assert (empty_frame["water_g_per_m3_high"] > 0).all()
    assert (tmp_path / "counts.png").read_bytes().startswith(b"\x89PNG")
