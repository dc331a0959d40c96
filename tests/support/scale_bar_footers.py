"""Footers with a scale bar and a caption, like those of ZooScan and UVP images."""

import numpy as np
from PIL import Image, ImageDraw


def add_footer(image, caption="1 mm", bar_style="thick", bar_length_px=24):
    canvas = Image.fromarray(np.pad(image, [(0, 31), (0, 0)], constant_values=255))
    draw, top = ImageDraw.Draw(canvas), len(image)
    draw.text((4, top + 4), caption, fill=0)
    bar_bottom = top + (24 if bar_style == "thick" else 22)
    draw.rectangle([4, top + 22, 4 + bar_length_px, bar_bottom], fill=0)
    if bar_style == "ticks":
        for x in (4, 4 + bar_length_px):
            draw.line([x, top + 19, x, top + 25], fill=0)
    return np.asarray(canvas)
