import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf
from thzbench.signals.rasters import bin_by_area, centres_mm, detected, nmse, pcc, sample_at


def test_whole_steps_bin_to_block_means():
    values, axis_mm = np.random.default_rng(0).random((30, 30)), centres_mm(30, 1.2)
    binned = bin_by_area(values, x_mm=axis_mm, y_mm=axis_mm, features=15, feature_mm=2.4)
    assert binned == pytest.approx(values.reshape(15, 2, 15, 2).mean(axis=(1, 3)))


@given(st.integers(8, 90))
def test_any_step_keeps_the_total(points):
    values = np.random.default_rng(points).random((points, points))
    axis_mm = centres_mm(points, 36 / points)
    binned = bin_by_area(values, x_mm=axis_mm, y_mm=axis_mm, features=15, feature_mm=2.4)
    assert binned.mean() == pytest.approx(values.mean())


def test_features_that_were_not_reached_are_unknown():
    values, axis_mm = np.ones((30, 30)), centres_mm(30, 1.2)
    values[10:] = np.nan
    binned = bin_by_area(values, x_mm=axis_mm, y_mm=axis_mm, features=15, feature_mm=2.4)
    assert np.isfinite(binned).all(axis=1).tolist() == [True] * 5 + [False] * 10


def test_an_aperture_on_a_gaussian_gives_the_error_function():
    axis_mm = centres_mm(200, 0.1)
    spot = np.exp(-((axis_mm - 1) ** 2) - (axis_mm[:, None] + 2) ** 2)
    x_mm, y_mm = np.array([1.0, 1.63]), np.array([-2.0, -1.2])
    read = sample_at(
        detected(spot, pitch_mm=0.1, aperture_mm=1.25), pitch_mm=0.1, x_mm=x_mm, y_mm=y_mm
    )

    def mean(offset_mm):
        return np.sqrt(np.pi) / 2 * (erf(offset_mm + 0.625) - erf(offset_mm - 0.625)) / 1.25

    assert read == pytest.approx(mean(x_mm - 1) * mean(y_mm + 2), rel=0.01)


def test_scores_skip_unknown_points():
    first, second = np.array([1.0, 2, 4, np.nan]), np.array([2.0, 2, 8, 100])
    assert pcc(first, second) == pytest.approx(10 / np.sqrt(14 / 3 * 24))
    assert nmse(first, second) == pytest.approx(0.25**2 / 3)
    assert np.isnan(pcc(np.ones(4), second))
