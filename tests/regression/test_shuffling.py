import numpy as np
import pytest

from betahat.regression.shuffling import DRAWS, deal


@pytest.mark.parametrize("count", [1, 2, DRAWS, DRAWS + 1, 2 * DRAWS, 2**17 - 1, 2**17 + 1, 300_007])
@pytest.mark.parametrize("seed", [0, 1, 2**32 - 1])
def test_the_order_is_that_of_numpy(count, seed):
    labels = np.arange(count).astype(np.int16)
    deal(dealt := labels.copy(), seed)
    np.testing.assert_array_equal(dealt[np.random.RandomState(seed).permutation(count)], labels)
