"""A small EcoTaxa archive, with validated, predicted, dubious and missing objects."""

import numpy as np

from tests.support.files import write_zip
from tests.support.images import draw_shape, encode_image

_RNG = np.random.default_rng(0)
TABLE = """\
object_id|img_file_name|img_rank|object_annotation_status|object_annotation_category|\
object_annotation_category_id|object_time|object_depth_min|sample_id
[t]|[t]|[f]|[t]|[t]|[f]|[t]|[f]|[t]
one|im/second.png|1|validated|Hétéro<disc|5|042000|1.5|s1
one|im/1.jpg|0|validated|Hétéro<disc|5|042000|1.5|s1
"=two"|"im/2.png"|0|"predicted"|"bar"|6|042000|2|s1
three|im/3.png|0|dubious|bar|6|042000||s2
four|im/gone.png|0||||042000|4|s2
""".replace("|", "\t")
IMAGES = {
    "im/1.jpg": encode_image(draw_shape("disc", _RNG), "JPEG"),
    **{f"im/{name}.png": encode_image(draw_shape("ring", _RNG)) for name in ("second", 2, 3)},
}


def write_ecotaxa_archive(path, table=TABLE, encoding="latin-1"):
    files = IMAGES | {"ecotaxa_a.tsv": table.encode(encoding)}
    return write_zip(path, {f"tow/{name}": content for name, content in files.items()})
