"""Compiled matrix products with one sample `x`, which has a feature in each row and an observation in each column.

The inner loops run along the observations, where they vectorise. Each takes several features in one sweep, since
loading and storing cost more than the arithmetic. Rows are named before a loop, or numba would not vectorise it.
"""

from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, inlined, spliced
from excessrisk_sim.numerics.linalg import TILE


@inlined
def combine(out: Floats, base: float, x: Floats, start: int, weights: Floats, count: int) -> None:
    """out = base + Σ_{j<count} weights_j · x[j, start:]"""
    # The first sweep sets `out` from one row or two, which leaves an even number.
    done = 1 if count % 2 else 2
    x0 = x[0][start:]
    x1 = x[done - 1][start:]
    w0 = weights[0]
    w1 = weights[1] if done == 2 else 0.0
    for i in range(len(out)):
        out[i] = base + w0 * x0[i] + w1 * x1[i]
    if (count - done) % 4:
        x0 = x[done][start:]
        x1 = x[done + 1][start:]
        w0 = weights[done]
        w1 = weights[done + 1]
        for i in range(len(out)):
            out[i] += w0 * x0[i] + w1 * x1[i]
        done += 2
    for j in range(done, count, 4):
        x0, x1, x2, x3 = _four_rows(x, j, start)
        w0, w1, w2, w3 = _four_values(weights, j)
        for i in range(len(out)):
            out[i] += w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]


@inlined
def _four_rows(x: Floats, first: int, start: int) -> tuple[Floats, Floats, Floats, Floats]:
    return x[first][start:], x[first + 1][start:], x[first + 2][start:], x[first + 3][start:]


@inlined
def _four_values(values: Floats, first: int) -> tuple[float, float, float, float]:
    return values[first], values[first + 1], values[first + 2], values[first + 3]


@inlined
def add_dots(out: Floats, x: Floats, start: int, values: Floats) -> None:
    """out += x[:, start:] · values"""
    blocked = len(x) - len(x) % 4
    for j in range(0, blocked, 4):
        x0, x1, x2, x3 = _four_rows(x, j, start)
        sum0 = sum1 = sum2 = sum3 = 0.0
        for i in range(len(values)):
            sum0 += x0[i] * values[i]
            sum1 += x1[i] * values[i]
            sum2 += x2[i] * values[i]
            sum3 += x3[i] * values[i]
        out[j] += sum0
        out[j + 1] += sum1
        out[j + 2] += sum2
        out[j + 3] += sum3
    for j in range(blocked, len(x)):
        out[j] += linalg.dot(x[j][start:], values, len(values))


@inlined
def add_gram(out: Floats, x: Floats, size: int, length: int) -> None:
    """The lower triangle of out += x·x', over `size` rows and `length` columns."""
    blocked = size - size % 3
    for row in range(0, blocked, 3):
        for column in range(0, row + 1, 3):
            _add_gram_block(out, x, row, column, length)
    for row in range(blocked, size):
        add_dots(out[row], x[: row + 1], 0, x[row][:length])


@spliced
def _add_gram_block(out: Floats, x: Floats, row: int, column: int, length: int) -> None:
    """A block of 3 × 3, whose sums and inputs just fill the vector registers."""
    a0 = x[row]
    a1 = x[row + 1]
    a2 = x[row + 2]
    b0 = x[column]
    b1 = x[column + 1]
    b2 = x[column + 2]
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
    for i in range(length):
        s00 += a0[i] * b0[i]
        s01 += a0[i] * b1[i]
        s02 += a0[i] * b2[i]
        s10 += a1[i] * b0[i]
        s11 += a1[i] * b1[i]
        s12 += a1[i] * b2[i]
        s20 += a2[i] * b0[i]
        s21 += a2[i] * b1[i]
        s22 += a2[i] * b2[i]
    block = ((s00, s01, s02), (s10, s11, s12), (s20, s21, s22))
    for j in range(3):
        for k in range(3):
            out[row + j, column + k] += block[j][k]


@inlined
def transform(x: Floats, start: int, stop: int, factor: Floats, band: int, shift: Floats) -> None:
    """x ← shift + factor · x on columns `start` to `stop`; only `band` columns lie below the factor's diagonal.

    Rows are done from the last up, so that their inputs are still intact. They go in pairs, a lower and an upper, so
    that each input that is loaded serves twice.
    """
    for low in range(start, stop, TILE):
        high = min(low + TILE, stop)
        for i in range(len(x) - 1, 0, -2):
            lower = x[i][low:high]
            upper = x[i - 1][low:high]
            lower_shift = shift[i]
            upper_shift = shift[i - 1]
            lower_scale = factor[i, i]
            upper_scale = factor[i - 1, i - 1]
            cross = factor[i, i - 1]
            for k in range(len(lower)):
                above = upper[k]
                lower[k] = lower_shift + lower_scale * lower[k] + cross * above
                upper[k] = upper_shift + upper_scale * above
            _add_to_pair(lower, upper, factor[i], factor[i - 1], x[: min(i - 1, band)], low)
        if len(x) % 2:
            top = x[0][low:high]
            top_shift = shift[0]
            top_scale = factor[0, 0]
            for k in range(len(top)):
                top[k] = top_shift + top_scale * top[k]


@spliced
def _add_to_pair(lower: Floats, upper: Floats, f: Floats, g: Floats, x: Floats, start: int) -> None:
    """lower += f · x[:, start:] and upper += g · x[:, start:]"""
    blocked = len(x) - len(x) % 4
    for j in range(0, blocked, 4):
        x0, x1, x2, x3 = _four_rows(x, j, start)
        f0, f1, f2, f3 = _four_values(f, j)
        g0, g1, g2, g3 = _four_values(g, j)
        for k in range(len(lower)):
            to_lower = f0 * x0[k] + f1 * x1[k] + f2 * x2[k] + f3 * x3[k]
            to_upper = g0 * x0[k] + g1 * x1[k] + g2 * x2[k] + g3 * x3[k]
            lower[k] += to_lower
            upper[k] += to_upper
    for j in range(blocked, len(x)):
        x0 = x[j][start:]
        f0 = f[j]
        g0 = g[j]
        for k in range(len(lower)):
            value = x0[k]
            lower[k] += f0 * value
            upper[k] += g0 * value


@inlined
def scatter(x: Floats, start: int, stop: int, centre: Floats, out: Floats, tile: Floats) -> None:
    """The mean of columns `start` to `stop`, and the lower triangle of their scatter about it."""
    linalg.clear(out)
    for j in range(len(x)):
        centre[j] = linalg.mean(x[j][start:stop])
    for low in range(start, stop, TILE):
        length = min(TILE, stop - low)
        for j in range(len(x)):
            feature = x[j][low:]
            centred = tile[j]
            mean = centre[j]
            for i in range(length):
                centred[i] = feature[i] - mean
        add_gram(out, tile, len(x), length)
