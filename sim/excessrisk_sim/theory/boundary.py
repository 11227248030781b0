"""The first two derivatives of the risk at a rule, as integrals over its boundary.

For a change F of the score g, with ε = +1 in class 0 and −1 in class 1,

    R(g + F) − R(g) ≈ Σ ε·mass·E[δ(g)·F + ½·δ'(g)·F²].

Inverting δ by Fourier's formula turns each expectation into a contour integral of Gaussian moments, with complex means
and variances. Where g is the true score, the first term vanishes and the second is ½·∫ (q/κ)·F² dS.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.measures.canonical import Axes, canonical
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.numerics import contour, linalg
from excessrisk_sim.numerics.compiled import Floats, kernel
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.elliptical import Elliptical, is_elliptical, mass
from excessrisk_sim.populations.logistic.gaussian_features import GaussianFeatures
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.theory import logistic_boundary
from excessrisk_sim.theory.boundary_integral import BoundaryIntegral, CanonicalScore, Functionals, Hyperbola
from excessrisk_sim.theory.nodes import BATCH_ENTRIES, Nodes
from excessrisk_sim.theory.reasons import FAR_BOUNDARY, NO_BOUNDARY

SAME_RULE = 1e-11  # of the largest coefficient: rules that differ by less differ by rounding
BALANCED = 1e-10  # of the largest term of the slope: where the classes balance, what is left is rounding
NULL_COEFFICIENT = 1e-11  # of the largest one in the canonical form: smaller ones are rounding
NULL_VERTEX = 1e-9  # of the terms that cancel in the score's value at its vertex


@dataclass(frozen=True)
class Boundary:
    """∇R and H = ∇²R at a rule."""

    slope: Floats  # as moments of aa', with a = (1, x)
    hessian: Floats  # likewise, which serves for linear changes of score
    curvatures: Sequence[Nodes] = ()  # for quadratic ones

    @classmethod
    def at(cls, truth: Truth, rule: Scores, degree: int) -> Boundary:
        """For changes of score of the given degree."""
        problem = truth.problem
        is_bayes_rule = _is_bayes_rule(rule, truth.bayes_rule)
        if is_elliptical(problem):
            return _between_elliptical_classes(problem, rule, degree, problem.population.is_gaussian and is_bayes_rule)
        if not isinstance(problem.population, GaussianFeatures):
            raise NoTheory(
                "There is no constant, since the risk has known derivatives only for Gaussian, Student t and mixture "
                "classes, and for a logistic model with Gaussian features."
            )
        if degree == 2:
            raise NoTheory("Under a logistic model, only linear rules have a constant.")
        slope, hessian = logistic_boundary.derivatives(problem.population, problem.weight, rule)
        return cls(0 * slope if is_bayes_rule else slope, hessian)

    def first_order(self, changes: Scores) -> Floats:
        """∇R·F"""
        return changes.inner(self.slope[0], self.slope[1:, 1:])

    def second_order(self, changes: Scores) -> Floats:
        """Q(F) = ½·F'HF"""
        out = np.zeros(len(changes))
        if changes.quadratic is None:
            _half_forms(changes.affine, self.hessian, out)
            return out
        for nodes in self.curvatures:
            step = max(1, BATCH_ENTRIES // nodes.means.size)
            for low in range(0, len(changes), step):
                batch = slice(low, low + step)
                first, second = nodes.features(changes[batch])
                first_squares = (first[:, None] @ first[:, :, None])[:, 0, 0].real
                second_squares = (second**2 * nodes.pair_weights).sum(axis=1)
                out[batch] += (first_squares + second_squares) / 2
        return out

    def gram(self, changes: Scores) -> Floats:
        """½·F_i'HF_j for all pairs."""
        if changes.quadratic is None:
            return changes.affine @ self.hessian @ changes.affine.T / 2
        gram = np.zeros((len(changes), len(changes)))
        for nodes in self.curvatures:
            first, second = nodes.features(changes)
            gram += ((first @ first.T).real + (second * nodes.pair_weights) @ second.T) / 2
        return gram


def _between_elliptical_classes(problem: Problem[Elliptical], rule: Scores, degree: int, true_score: bool) -> Boundary:
    components = problem.population.components
    if true_score:  # the weighted densities are equal on the boundary, so one class tells all
        components = components[:1]

    curvatures = []
    slopes = []
    for each in components:
        sign = 1 if each.label == 0 else -1
        found = _functionals(rule, each, sign * mass(problem, each), degree, true_score)
        if found is not None:
            slopes.append(found.slope.moments())
            curvatures.append(found.slope if true_score else found.curvature)
    if not curvatures:
        raise NoTheory(FAR_BOUNDARY)

    slope = np.zeros_like(slopes[0]) if true_score else np.sum(slopes, axis=0)
    slope[np.abs(slope) < BALANCED * np.abs(slopes).max()] = 0
    return Boundary(slope, np.sum([nodes.moments() for nodes in curvatures], axis=0), curvatures)


@kernel
def _half_forms(vectors: Floats, matrix: Floats, out: Floats) -> None:
    """½·v'Mv for each vector, from the lower triangle of M."""
    for r in range(len(out)):
        vector = vectors[r]
        total = 0.0
        for i in range(len(vector)):
            total += vector[i] * (linalg.dot(matrix[i], vector, i) + matrix[i, i] * vector[i] / 2)
        out[r] = total


def _is_bayes_rule(rule: Scores, bayes_rule: Scores | None) -> bool:
    if not bayes_rule:
        return False
    return bool((rule - bayes_rule).largest()[0] <= SAME_RULE * rule.largest()[0])


def _regular(lam: Floats, beta: Floats, c: float, true_score: bool) -> float:
    """c, made exact if the boundary is a cone; refuses a boundary with no finite constant.

    Σ λ·z² + β·z + c = Σ λ·(z + β/2λ)² + vertex, unless the score is linear along some axis.
    """
    size = max(np.abs(lam).max(), np.abs(beta).max())
    curved = np.abs(lam) > NULL_COEFFICIENT * size
    if (np.abs(beta[~curved]) > NULL_COEFFICIENT * size).any():
        return c
    terms = beta[curved] ** 2 / (4 * lam[curved])
    vertex = c - terms.sum()
    one_sided = len(set(np.sign(lam[curved]))) < 2
    is_cone = size > 0 and abs(vertex) <= NULL_VERTEX * (abs(c) + np.abs(terms).sum() + size)
    if is_cone:
        # About the vertex of a cone in k dimensions, δ(g) has a finite integral if k ≥ 3, and δ'(g) if k ≥ 5.
        fewest_dims = 3 if true_score else 5
        if one_sided or curved.sum() < fewest_dims:
            raise NoTheory(
                "The boundary has a point where the score's gradient κ is 0, so there is no finite constant."
            )
        return float(terms.sum())
    if one_sided and (lam[curved] * vertex >= 0).all():
        raise NoTheory(NO_BOUNDARY)
    return c


def _functionals(rule: Scores, each: Component, mass: float, degree: int, true_score: bool) -> Functionals | None:
    """mass·E[δ(g)·F] and mass·E[δ'(g)·F] under one component; None where they underflow."""
    is_linear = not rule.curvature.any()
    flat_axes = Axes(np.zeros((1, len(each.mean))), each.factor[None]) if is_linear else None
    form = canonical(rule, each, flat_axes)
    lam = form.axes.lam[0]
    axes = form.axes.directions[0]
    beta = form.beta[0]
    c = _regular(lam, beta, float(form.c[0]), true_score)
    outcome, scale, _, saddle, across, up = contour.locate(lam, beta, c, each.df)
    if outcome == contour.LOST:
        raise NoTheory("The boundary integral did not converge.")
    if outcome != contour.FOUND:
        return None
    integral = BoundaryIntegral(
        component=each,
        mass=mass,
        score=CanonicalScore(axes=axes, lam=lam, beta=beta, c=c, is_linear=is_linear),
        path=Hyperbola(scale=scale, saddle=saddle, across=across, up=up),
        degree=degree,
        true_score=true_score,
    )
    return integral.functionals()
