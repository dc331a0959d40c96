import matplotlib.pyplot as plt
import pytest

from particlelab import InputError, unfamiliar_gallery
from tests.support.numbered_particles import create_numbered_particles


@pytest.mark.parametrize(
    ("review", "expected"), [(True, ["as a (2)", "as b (1)"]), (False, ["none is flagged"])]
)
def test_unfamiliar_gallery_accepts_ids_missing_from_particles(review, expected):
    particles = create_numbered_particles(list("aab"))
    predictions = particles.table.assign(novelty=2.0, review=review)
    figure = unfamiliar_gallery(predictions, particles[1:])
    plt.close(figure)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == expected


def test_unfamiliar_gallery_requires_review_column():
    particles = create_numbered_particles(["a"])
    with pytest.raises(InputError, match="no 'review' column"):
        unfamiliar_gallery(particles.table, particles)
