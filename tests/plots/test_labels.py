import numpy as np
import pytest

from betahat.services.tasks.plots.labels import clipped, number
from betahat.services.tasks.plots.path import spread_out


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-0.0, "0"),
        (1000, "1,000"),
        (-1234567.8, "−1,234,568"),
        (0.00123456, "0.001235"),
        (9.99999, "10"),
        (2.5e-9, "2.5e−9"),
        (float("nan"), "–"),
        (None, "–"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_long_name_keeps_both_ends_and_wide_letters_count_twice():
    assert clipped("Neighborhood=Stone", 11) == "Neigh…Stone"
    assert clipped("あいうえおかきくけこ", 11) == "あい…けこ"


def test_labels_move_apart_and_stay_inside():
    assert spread_out(np.array([0.99, 0.5, 1.0, 0.5, 0.1]), 0.1) == pytest.approx([0.9, 0.45, 1, 0.55, 0.1])
