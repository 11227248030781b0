"""Quantiles of replicates that are read in parts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from excessrisk_analysis import quantiles


@given(st.integers(1, 3000), st.integers(1, 400), st.sampled_from([0, 1, 9]), st.booleans())
def test_streamed_quantiles_equal_numpy(count, chunk, digits, ordered):
    values = np.random.default_rng(count).exponential(size=count).round(digits)
    values, levels = np.sort(values) if ordered else values, [0.5, 0.8, 0.99]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantiles, "PILOT", 500)
        found = quantiles.quantiles(lambda: np.split(values, range(chunk, count, chunk)), levels)
    np.testing.assert_allclose(found, np.quantile(values, levels), rtol=1e-12)


@pytest.mark.parametrize("pilot", [100, 10**6])
@pytest.mark.parametrize("infinite", [0.05, 0.15, 0.3, 1])
def test_infinite_values_keep_their_ranks(pilot, infinite, monkeypatch):
    monkeypatch.setattr(quantiles, "PILOT", pilot)
    rng = np.random.default_rng(0)
    values = rng.normal(size=50_001).round(3)
    values *= np.where((rng.random(len(values)) < 2 * infinite) & (values != 0), np.inf, 1)
    found = quantiles.quantiles(lambda: np.array_split(values, 200), [0.1, 0.2, 0.5, 0.9])
    assert found == np.sort(values)[[5000, 10_000, 25_000, 45_000]].tolist()
