"""The label log, as written through the widget."""

from particlelab import label, select
from particlelab.io.label_files import read_label_file
from particlelab.io.tables import read_table


def test_log_is_append_only_and_restores_missing_labels(compact, new_shapes, tmp_path):
    table_path, log_path = tmp_path / "selected.csv", tmp_path / "labels" / "a.csv"
    ids = select(compact, new_shapes, 20, table_path)["id"]
    unlabelled_bytes = table_path.read_bytes()
    widget = label(table_path, new_shapes, ["Ice"], who="a", log=log_path)
    widget.apply_action(label="ice ")
    widget.apply_action(label="=odd")
    log_prefix = log_path.read_bytes()
    for action in ({"key": "1"}, {"key": "z"}, {"tile_index": 0}, {"key": "u"}, {"key": "z"}):
        widget.apply_action(**action)
    assert log_path.read_bytes().startswith(log_prefix)
    assert read_table(log_path)["label"].tolist() == ["Ice", "=odd", "Ice", "", "unsure", "Ice"]
    expected = {ids[0]: "Ice", ids[1]: "=odd"}
    assert read_label_file(log_path).to_dict() == read_label_file(table_path).to_dict() == expected

    table_path.write_bytes(unlabelled_bytes)
    reopened = label(table_path, new_shapes, who="a", log=log_path)
    assert reopened.view["status"] == "2 of 20 labelled"
    assert read_label_file(table_path).to_dict() == expected
