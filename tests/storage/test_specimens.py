import numpy as np
import pytest
from PIL import Image
from thzbench.storage.datasets import load_dataset
from thzbench.storage.objects import load_specimen, shipped_digits

STENCIL = np.array([[1, 0, 0], [1, 1, 0]], dtype=np.uint8)


def test_the_shipped_digits_are_the_start_of_the_test_set(test_data):
    folder = test_data / "datasets" / "mnist"
    whole = load_dataset("mnist", "test", folder)
    pictures, labels = shipped_digits()
    assert np.array_equal(pictures, whole.pictures[:200])
    assert np.array_equal(labels, whole.labels[:200])
    assert load_specimen("mnist:9999", data=folder).label == whole.labels[9999]


def test_digits_are_named_in_any_case():
    assert [load_specimen(name).label for name in ("mnist:0", " MNIST: 1 ")] == [7, 2]


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(STENCIL * 255),
        Image.fromarray(STENCIL * 255).convert("1"),
        Image.fromarray(STENCIL * 255).convert("RGB"),
        Image.fromarray(STENCIL * 255).convert("P"),
        Image.fromarray(STENCIL.astype(np.uint16) * 65535),
        Image.fromarray(np.dstack([np.full((2, 3, 3), 255, np.uint8), STENCIL * 255])),
    ],
    ids=lambda image: image.mode,
)
def test_every_kind_of_picture_gives_the_same_object(tmp_path, image):
    image.save(tmp_path / "stencil.png")
    assert np.array_equal(load_specimen(tmp_path / "stencil.png").picture, STENCIL)


@pytest.mark.parametrize("array", [STENCIL, STENCIL * 255, STENCIL.astype(bool), STENCIL / 1.0])
def test_every_kind_of_array_gives_the_same_object(tmp_path, array):
    np.save(tmp_path / "stencil.npy", array)
    assert np.array_equal(load_specimen(tmp_path / "stencil.npy").picture, STENCIL)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[{}]], dtype=object), "plain numbers"),
        (np.ones((2, 2, 2)), "2-D"),
        (STENCIL * 3.0, "from 0 to 3"),
        (STENCIL * np.nan, "nan"),
    ],
)
def test_a_bad_array_is_refused_by_its_cause(tmp_path, array, cause):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(ValueError, match=cause):
        load_specimen(tmp_path / "bad.npy")


@pytest.mark.parametrize("name", ["mnist:-1", "mnist:10000", "mnist:two"])
def test_a_bad_digit_is_refused(name):
    with pytest.raises(ValueError, match="0 to 9999"):
        load_specimen(name)
