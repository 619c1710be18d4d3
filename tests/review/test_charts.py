import base64
import io
from xml.etree import ElementTree

import av
import numpy as np
import pytest

from segtrain.review.reports.charts import ACCENT, Chart, frames_url


def content_of(url):
    return base64.b64decode(url.partition(",")[2])


def texts_of(chart):
    return {one.text: one for one in ElementTree.fromstring(content_of(chart.url())).iterfind("{*}text")}


def test_a_curves_points_lie_at_their_ticks():
    chart = Chart("epoch", "a < b", [1, 2, 3], [2.5, 1.8, 1.5])
    chart.curve([1, 2, 3], [2.5, 1.8, 1.5])
    chart.mark(3, ACCENT, "kept")
    texts = texts_of(chart)
    assert {"epoch", "a < b", "kept", "1", "3"} <= texts.keys() and "1.5" not in texts
    ticks = [float(texts[label].get("y")) for label in ("2.4", "1.8", "1.6")]
    assert ticks == sorted(ticks)
    assert f",{ticks[1]}L{texts['3'].get('x')}," in content_of(chart.url()).decode()


@pytest.mark.parametrize("value", [0, 2.3, 100])
def test_a_single_point_has_axes(value):
    assert len(texts_of(Chart("epoch", "loss", [1], [value]))) > 4


def test_high_values_are_red_and_the_first_column_is_at_the_bottom():
    frames = np.zeros((4, 2), np.float32)
    frames[0] = 9, -9
    with av.open(io.BytesIO(content_of(frames_url(frames)))) as file:
        pixels = next(file.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    assert pixels.shape == (2, 4, 3)
    assert np.sign(pixels[..., 0] - pixels[..., 2]).tolist() == [[-1, 0, 0, 0], [1, 0, 0, 0]]
