import zipfile

from pyecotaxa.archive import Archive

from particlelab import classify, read_particles, train
from tests.support.ecotaxa_archives import IMAGES, write_ecotaxa_archive
from tests.support.files import write_files


def read_validated_table(path):
    """Read an archive's table with pyecotaxa, and assert the rules of EcoTaxa's importer."""
    with Archive(path) as archive:
        archive.validate()
        ((name, table),) = archive.iter_tsv()
    with zipfile.ZipFile(path) as zip_file:
        _, type_markers, *rows = zip_file.read(name).decode("utf-8-sig").splitlines()
        assert set(table["img_file_name"]) <= set(zip_file.namelist())
    assert name.startswith("ecotaxa")
    assert set(type_markers.split("\t")) == {"[t]", "[f]"}
    assert max(len(cell.strip('"')) for row in rows for cell in row.split("\t")) <= 250
    assert table["object_id"].is_unique
    assert (table["object_annotation_category"] != "").all()
    return table


def test_export_marks_predictions_and_preserves_validations(compact, tmp_path):
    classify(compact, write_ecotaxa_archive(tmp_path / "in.zip"), tmp_path / "out.zip")
    table = read_validated_table(tmp_path / "out.zip")
    assert table["object_annotation_status"].tolist() == ["validated", "predicted", "predicted"]
    assert table["object_annotation_category"].tolist() == ["Hétéro<disc", "ring", "ring"]
    assert table["object_particlelab_label"].tolist() == ["disc", "ring", "ring"]
    # In EcoTaxa, a stale category id would take precedence over the predicted category name.
    assert table["object_annotation_category_id"].replace("", None).notna().tolist() == [1, 0, 0]
    original, exported = (read_particles(tmp_path / name).table for name in ("in.zip", "out.zip"))
    columns = ["id", "label", "content_hash", "object_time", "object_depth_min", "sample_id"]
    assert exported[columns].equals(original[columns])


def test_export_accepts_label_tables_and_holographic_crops(compact, cloud, tmp_path):
    text = f"file,label,date,sample_depth,note\nim/2.png,a,2 May,3,{'x' * 400}\n"
    write_files(tmp_path, IMAGES | {"t.csv": text})
    classify(compact, tmp_path / "t.csv", tmp_path / "table.zip")
    assert read_validated_table(tmp_path / "table.zip")["object_given_date"].tolist() == ["2 May"]
    classify(train(cloud, "tree"), cloud, tmp_path / "holograms.zip")
    table = read_validated_table(tmp_path / "holograms.zip")
    assert table["object_id"].tolist() == cloud.table["id"].tolist()
