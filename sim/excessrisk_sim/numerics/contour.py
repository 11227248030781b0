"""P(g > 0) for a quadratic score under a Gaussian or t law, by a trapezoid rule on a contour through the saddlepoint.

In canonical form g = c + Σ (λ_j z_j² + β_j z_j) with z standard normal. With D_j = 1 − 2λ_j s,

    K(s) = −½ Σ log D_j + G(h(s)),    h(s) = c·s + Σ β_j² s²/(2D_j),    P(g > 0) = (1/2πi) ∫ e^K(s) ds/s.

G(h) = h for a Gaussian. A t variable is z/√w with w gamma distributed, and w·g has the sign of g; averaging over w
gives G(h) = −(df/2)·log(1 − 2h/df). Every singularity is real, so the contour may bend to either side.
"""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics import saddlepoint
from excessrisk_sim.numerics.compiled import Floats, Ints, inlined, kernel, spliced
from excessrisk_sim.numerics.saddlepoint import Form

# Outcomes
FOUND = 0
EMPTY = 1  # g never changes sign
NEGLIGIBLE = 2  # the tail underflows
LOST = 3  # no contour converged

# The contour is the hyperbola s + across·(cosh u − 1) + i·up·sinh u.
FINEST = 128  # nodes to a unit of u
FURTHEST = 100  # the largest u
COARSEST_STRIDE = FINEST // 2  # in nodes
TRUSTED_STRIDE = FINEST // 16  # coarser sums can agree by accident
_U = np.arange(FINEST * FURTHEST + 1) / FINEST
HYPERBOLA = np.column_stack([np.cosh(_U), np.sinh(_U)])
WIDTH = 1.5  # in standard deviations of the integrand's peak
FIRST_ANGLE = math.pi / 8  # between the asymptote and the vertical; it is halved while the sum does not converge
ANGLES = 4

TOLERANCE = 1e-10  # relative, between the sums at two strides
LARGEST_TERM = 10  # relative to the peak; larger terms would cancel, and lose digits
SPENT_TERM = 1e-17  # relative to the peak; it changes no digit
LOG_SPENT_TERM = -39
TINY = 1e-320  # keeps the logarithm of a term finite
CONSTANT_FORM = 1e-140  # relative to c; the square of a smaller coefficient is nearly out of range
ROUNDING = 1e-15  # of the maximum of g, relative to c
LARGEST_PRODUCT = 1e80  # beyond this or its reciprocal, a running product is rescaled before its square overflows


class Contour(NamedTuple):
    """The smaller tail of g, P(g/scale > 0), and the contour for g/scale that gave it."""

    outcome: int
    scale: float
    tail: float
    saddle: float
    across: float
    up: float


class _Path(NamedTuple):
    saddle: float
    across: float
    up: float


class _Scratch(NamedTuple):
    scaled: Floats  # two rows: λ and β²
    tilted: Floats

    @classmethod
    def of(cls, dim: int) -> _Scratch:
        return cls(np.empty((2, dim)), np.empty((2, dim)))


def locate(lam: Floats, beta: Floats, c: float, df: float) -> Contour:
    """The contour of one canonical form."""
    found = _locate_batch(lam[None], beta[None], np.array([c], float), df)
    return Contour._make(column.item() for column in found)


def probabilities(lam: Floats, beta: Floats, c: Floats, df: float, positive: bool) -> Floats:
    """P(g > 0), or P(g ≤ 0), for a batch of canonical forms; NaN where no contour converged."""
    found = _locate_batch(lam, beta, c, df)
    return np.where((found.scale > 0) == positive, found.tail, 1 - found.tail)


class _Contours(NamedTuple):
    """The fields of `Contour`, for a batch."""

    outcome: Ints
    scale: Floats
    tail: Floats
    saddle: Floats
    across: Floats
    up: Floats


def _locate_batch(lam: Floats, beta: Floats, c: Floats, df: float) -> _Contours:
    out = _Contours(np.empty(len(c), np.int64), *np.empty((5, len(c))))
    lam, beta, c = map(np.ascontiguousarray, (lam, beta, c))
    _locate_all(lam, beta, c, float(df), HYPERBOLA, _Scratch.of(lam.shape[1]), out)
    return out


@kernel
def _locate_all(lam: Floats, beta: Floats, c: Floats, df: float, nodes: Floats, work: _Scratch, out: _Contours) -> None:
    for r in range(len(c)):
        found = _locate(lam[r], beta[r], c[r], df, nodes, work)
        out.outcome[r] = found.outcome
        out.scale[r] = found.scale
        out.tail[r] = found.tail
        out.saddle[r] = found.saddle
        out.across[r] = found.across
        out.up[r] = found.up


@spliced
def _locate(lam: Floats, beta: Floats, c: float, df: float, nodes: Floats, work: _Scratch) -> Contour:
    scale = _scale(lam, beta, c)
    if scale == 0:
        return Contour(EMPTY, -1.0 if c > 0 else 1.0, 0.0, 0.0, 0.0, 0.0)
    form = Form(work.scaled[0], work.scaled[1], c / scale, df)
    for j in range(len(lam)):
        form.lam[j] = lam[j] / scale
        form.beta_squared[j] = (beta[j] / scale) ** 2
    if _is_never_positive(form):
        return Contour(EMPTY, scale, 0.0, 0.0, 0.0, 0.0)
    ended, point = saddlepoint.find(form, work.tilted)
    if not ended:
        return Contour(LOST, scale, np.nan, point.s, 0.0, 0.0)
    if point.cumulant < saddlepoint.UNDERFLOW:
        return Contour(NEGLIGIBLE, scale, 0.0, point.s, 0.0, 0.0)
    width = WIDTH / np.sqrt(point.curvature)
    angle = FIRST_ANGLE
    for _ in range(ANGLES):
        bent_right = _Path(point.s, width * math.sin(angle), width * math.cos(angle))
        path, last = _choose_side(point.tilted, bent_right, nodes)
        integral = _trapezoid(point.tilted, path, last, nodes)
        if not math.isnan(integral):
            tail = np.exp(point.cumulant) * integral / math.pi
            return Contour(FOUND, scale, tail, path.saddle, path.across, path.up)
        angle /= 2
    return Contour(LOST, scale, np.nan, point.s, 0.0, 0.0)


@inlined
def _scale(lam: Floats, beta: Floats, c: float) -> float:
    """A signed power of two that makes g's coefficients of order 1 and its mean negative; 0 if g is constant."""
    largest = 0.0
    mean = c
    for j in range(len(lam)):
        largest = max(largest, abs(lam[j]), abs(beta[j]))
        mean += lam[j]
    if largest <= CONSTANT_FORM * abs(c):
        return 0.0
    _, exponent = math.frexp(largest)
    return math.ldexp(-1.0 if mean > 0 else 1.0, exponent)


@inlined
def _is_never_positive(form: Form) -> bool:
    maximum = form.c
    for j in range(len(form.lam)):
        lam = form.lam[j]
        if lam > 0 or (lam == 0 and form.beta_squared[j] > 0):
            return False
        if lam < 0:
            maximum -= form.beta_squared[j] / (4 * lam)
    return maximum <= ROUNDING * abs(form.c)


@spliced
def _choose_side(tilted: Form, bent_right: _Path, nodes: Floats) -> tuple[_Path, int]:
    """Walk the path and its mirror image until the integrand has died out on one: that one, and its last node.

    The node is 0 if neither will do.
    """
    bent_left = _Path(bent_right.saddle, -bent_right.across, bent_right.up)
    peak = bent_right.up / bent_right.saddle
    right_is_open = True
    left_is_open = True
    for node in range(COARSEST_STRIDE, len(nodes), COARSEST_STRIDE):
        for is_right in (True, False):
            if not (right_is_open if is_right else left_is_open):
                continue
            path = bent_right if is_right else bent_left
            size = abs(_integrand(tilted, path, nodes[node])) / peak
            if size < SPENT_TERM and math.log(size + TINY) + _regrowth(tilted, path, nodes[node]) < LOG_SPENT_TERM:
                return path, node
            if is_right:
                right_is_open = size < LARGEST_TERM
            else:
                left_is_open = size < LARGEST_TERM
    return bent_right, 0


@spliced
def _trapezoid(tilted: Form, path: _Path, last: int, nodes: Floats) -> float:
    """The integral up to node `last`, with the stride halved until two sums agree; NaN if they never do."""
    total = path.up / path.saddle / 2
    previous = 0.0
    stride = COARSEST_STRIDE
    while last and stride:
        gap = stride if stride == COARSEST_STRIDE else 2 * stride  # between nodes that are not in the total yet
        for node in range(stride, last + 1, gap):
            total += _integrand(tilted, path, nodes[node]).imag
        integral = total * stride / FINEST
        if stride <= TRUSTED_STRIDE and abs(integral - previous) <= TOLERANCE * integral:
            return integral
        previous = integral
        stride //= 2
    return np.nan


@inlined
def _offset(path: _Path, node: Floats) -> complex:
    """z(u): from the saddlepoint to a node, which holds cosh u and sinh u."""
    return complex(path.across * (node[0] - 1), path.up * node[1])


@inlined
def _regrowth(tilted: Form, path: _Path, node: Floats) -> float:
    """A bound on how far log|e^K| can rise again on a vertical line from this node."""
    z = _offset(path, node)
    total = 0.0
    for j in range(len(tilted.lam)):
        lam = tilted.lam[j]
        real = 1 - 2 * lam * z.real
        if real < 0:
            total -= tilted.beta_squared[j] * real / (8 * lam**2 * (real**2 + (2 * lam * z.imag) ** 2))
    return total


@inlined
def _integrand(tilted: Form, path: _Path, node: Floats) -> complex:
    """e^(K(s + z) − K(s))·z'(u)/(s + z). Complex divisions are slow, so each is a product with a conjugate."""
    z = _offset(path, node)
    # One square root of Π D_j stands for p logarithms; its sign turns whenever the product passes the branch cut.
    product = 1 + 0j
    log_rescaling = 0.0
    sign = 1.0
    ratios = 0j  # Σ β_j²/D_j
    for j in range(len(tilted.lam)):
        factor = complex(1 - 2 * tilted.lam[j] * z.real, -2 * tilted.lam[j] * z.imag)
        ratios += factor.conjugate() * (tilted.beta_squared[j] / _squared_modulus(factor))
        was_below = product.imag < 0
        product *= factor
        if was_below != (product.imag < 0) and was_below == (factor.imag < 0):
            sign = -sign
        size = abs(product.real) + abs(product.imag)
        if not 1 / LARGEST_PRODUCT < size < LARGEST_PRODUCT:
            product *= 1 / size
            log_rescaling += math.log(size)
    exponent = _outer(z * (tilted.c + z * ratios * 0.5), tilted.df)
    modulus = math.sqrt(_squared_modulus(product))
    s = path.saddle + z
    amplitude = sign * np.exp(exponent.real - log_rescaling / 2) / (modulus * _squared_modulus(s))
    wave = complex(amplitude * np.cos(exponent.imag), amplitude * np.sin(exponent.imag))
    tangent = complex(path.across * node[1], path.up * node[0])
    return wave * _square_root(product, modulus).conjugate() * tangent * s.conjugate()


@inlined
def _squared_modulus(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inlined
def _outer(h: complex, df: float) -> complex:
    """G(h). The logarithm is of 1 + x + iy, and keeps the digits that a large df would multiply."""
    if df == np.inf:
        return h
    x = -2 * h.real / df
    y = -2 * h.imag / df
    return complex(-df / 4 * np.log1p(x * (2 + x) + y * y), -df / 2 * math.atan2(y, 1 + x))


@inlined
def _square_root(z: complex, modulus: float) -> complex:
    """The principal root, without cancellation."""
    major = math.sqrt((modulus + abs(z.real)) / 2)
    minor = abs(z.imag) / (2 * major)
    real = major if z.real >= 0 else minor
    imaginary = minor if z.real >= 0 else major
    return complex(real, -imaginary if z.imag < 0 else imaginary)
