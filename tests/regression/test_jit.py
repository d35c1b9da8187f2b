from numba.core.caching import CacheImpl

from betahat.regression.jit import FLOAT, kernel


def test_a_kernel_compiles_with_nowhere_to_cache_it(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert kernel(FLOAT)(lambda value: 2 * value)(21.0) == 42
