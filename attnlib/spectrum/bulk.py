"""The limit law of the squared singular values beyond the Perron mode."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from attnlib._ranges import BETA_RANGE, RHO_RANGE
from attnlib._validation import (
    Array,
    as_array,
    finite_result,
    in_range,
    real_array,
    scalar,
)
from attnlib.spectrum._boundary import BoundaryCurve
from attnlib.spectrum._law import Law
from attnlib.spectrum._numerics import invert_increasing
from attnlib.spectrum.marchenko_pastur import MarchenkoPastur
from attnlib.spectrum.silverstein import (
    coefficients,
    edge_root,
    gap_roots,
    rational_map,
    scaled_derivatives,
)


class _End(NamedTuple):
    """An end of an interval of the support."""

    x: float
    t: float  # its place on the boundary curve
    cdf: float
    sf: float


class _Interval(NamedTuple):
    low: _End
    high: _End
    grid: Array  # of the curve's parameter u, from one end to the other


class BulkLaw(Law):
    r"""The limit law :math:`\nu` of :math:`\ell s_k(A)^2` in the Gaussian model.

    Methods follow `scipy.stats`: they take arrays, and give scalars for scalars.
    The density has a relative error below 1e-8 away from the ends of the support,
    and is taken as 0 at them, also at its pole x = 0.
    See :doc:`/book/03-bulk` and :doc:`/book/04-silverstein-support`.

    Parameters
    ----------
    beta : float
        Inverse temperature, from 1e-6 to 20.
    rho : float
        Tokens per head dimension, from 1e-5 to 1e4.

    See Also
    --------
    bulk_edge : The edge alone, for arrays of parameters.
    sample_attention : A matrix whose spectrum follows this law.

    References
    ----------
    T. Hayase, B. Collins and R. Karakida, "Gaussian equivalence for self-attention",
    AISTATS, 2026. arXiv:2510.06685.

    Examples
    --------
    >>> law = BulkLaw(beta=0.5, rho=4)
    >>> np.round(law.intervals, 4)
    array([[0.    , 0.1004],
           [0.179 , 3.187 ]])
    >>> print(law.pdf(0.15), law.cdf(0.15))
    0.0 0.75
    """

    def __init__(self, beta: float, rho: float) -> None:
        self._beta = scalar("beta", beta, *BETA_RANGE)
        self._rho = rho = scalar("rho", rho, *RHO_RANGE)
        a, self._b = map(float, coefficients(self._beta))
        self._kappa = a / self._b
        self._w_edge = float(edge_root(self._kappa, rho))
        self._curve = BoundaryCurve(self._kappa, rho)
        self._intervals = self._find_intervals()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BulkLaw):
            return NotImplemented
        return (self.beta, self.rho) == (other.beta, other.rho)

    def __hash__(self) -> int:
        return hash((self.beta, self.rho))

    def __repr__(self) -> str:
        return f"BulkLaw(beta={self.beta!r}, rho={self.rho!r})"

    @property
    def beta(self) -> float:
        """The inverse temperature."""
        return self._beta

    @property
    def rho(self) -> float:
        """The number of tokens per head dimension."""
        return self._rho

    @property
    def intervals(self) -> tuple[tuple[float, float], ...]:
        """The one or two intervals that make up the support, from left to right."""
        return tuple((low.x, high.x) for low, high, _ in self._intervals)

    @property
    def edge(self) -> float:
        """The upper end of the support, :math:`E_+`."""
        return self._intervals[-1].high.x

    @property
    def q_star(self) -> float:
        """The point at which :func:`silverstein_map` equals the edge."""
        return self._q_times_edge() / self.edge

    @property
    def edge_scale(self) -> float:
        r"""The unit :math:`\sigma=(\Phi''(q_*)/2)^{1/3}` of edge fluctuations."""
        curvature = scaled_derivatives(self._q_times_edge(), self._w_edge, self.rho)[2]
        return math.cbrt(curvature / 2) / self.q_star

    def support(self) -> tuple[float, float]:
        """Return the smallest interval that holds the support."""
        return 0.0, self.edge

    def stieltjes(self, z: ArrayLike) -> Any:
        r"""Return :math:`\int d\nu(x)/(x-z)` for real or complex z off the support."""
        given = as_array("z", z)
        is_complex = given.dtype.kind == "c"
        x = real_array("z", given.real if is_complex else given)
        y = real_array("z", given.imag) if is_complex else np.zeros(x.shape)
        for low, high in self.intervals:
            if ((y == 0) & (low <= x) & (x <= high)).any():
                raise ValueError(
                    f"z must lie off the support, which contains [{low:g}, {high:g}]; "
                    "give it an imaginary part"
                )
        s = np.sqrt(x + 1j * np.abs(y)) / self.beta
        value = -self._symmetrised_cauchy(s) / (s * self._b)
        value = np.where(y == 0, value.real, np.where(y < 0, value.conj(), value))
        return (value if is_complex else value.real)[()]

    def outlier(self, theta2: ArrayLike) -> Any:
        r"""Return where a spike of strength :math:`\theta^2` puts the top value.

        Up to :attr:`spike_threshold` this is the edge. For attention the spike is
        the largest entry, :math:`\theta^2=\ell\,(\max A_{ij}-1/\ell)^2`, and the
        formula is heuristic. See :doc:`/book/07-when-the-limit-shows`.
        """
        theta2 = in_range("theta2", theta2, 0)
        b, rho, threshold = self._b, self.rho, self.spike_threshold
        excess = np.maximum(theta2, threshold) - rho * b
        w = b / excess
        v = 1 + rho * w
        with np.errstate(over="ignore"):
            position = ((1 + w) * v + self._kappa * w) ** 2 / v * excess
        position = np.maximum(np.where(theta2 > threshold, position, 0), self.edge)
        return finite_result("the outlier for this theta2", position)

    @property
    def spike_threshold(self) -> float:
        r"""The strength :math:`\theta_c^2` beyond which a spike leaves the bulk."""
        return self._b * (self.rho + 1 / self._w_edge)

    def _find_intervals(self) -> list[_Interval]:
        """Their ends are the values of the Silverstein map at its critical points."""
        kappa, rho, w_edge = self._kappa, self.rho, self._w_edge

        def end(w: float, v: float, sf: float) -> _End:  # v is 1 + rho w
            return _End(self._b * rational_map(w, v, kappa), w / v, 1 - sf, sf)

        def interval(low: _End, high: _End) -> _Interval:
            t_start = None if low is origin else low.t
            return _Interval(low, high, self._curve.grid(t_start, high.t))

        origin = _End(x=0.0, t=self._curve.t0, cdf=0.0, sf=1.0)
        edge = end(w_edge, 1 + rho * w_edge, sf=0.0)
        # A gap has the p values of the linear part above it, out of ℓ.
        gap = [end((v - 1) / rho, v, sf=1 / rho) for v in gap_roots(kappa, rho, w_edge)]
        if not gap:
            return [interval(origin, edge)]
        return [interval(origin, gap[0]), interval(gap[1], edge)]

    def _pdf(self, x: Array) -> Array:
        density = np.zeros(x.shape)
        for low, high, grid in self._intervals:
            inside = (low.x < x) & (x < high.x)
            height = self._curve.height(self._parameter(x[inside], grid))
            density[inside] = height / (np.pi * self.beta * np.sqrt(x[inside]))
        return density

    def _tail(self, x: Array, upper: bool) -> Array:
        cdf, sf = np.zeros(x.shape), np.ones(x.shape)
        for low, high, grid in self._intervals:
            inside, beyond = (low.x < x) & (x < high.x), x >= high.x
            left, right = self._curve.masses(self._parameter(x[inside], grid))
            cdf[inside], cdf[beyond] = np.clip(left, low.cdf, high.cdf), high.cdf
            sf[inside], sf[beyond] = np.clip(right, high.sf, low.sf), high.sf
        if not upper:
            return cdf
        # Next to the edge the closed form cancels. The density is a square root there,
        # for which Gauss's rule needs one node.
        near = (x > self.edge - 1e-5 * np.ptp(self.intervals[-1])) & (x < self.edge)
        depth = self.edge - x[near]
        sf[near] = 2 / 3 * depth * self._pdf(self.edge - 0.6 * depth) / math.sqrt(0.6)
        return sf

    def _quantile(self, mass: Array, upper: bool) -> Array:
        def level(cdf: Any, sf: Any) -> Any:
            """Rise with x, on a scale that resolves the tail which was asked for."""
            log_mass = np.log(np.maximum(sf if upper else cdf, np.finfo(float).tiny))
            return -log_mass if upper else log_mass

        x, target = np.zeros(mass.shape), level(mass, mass)
        for low, high, grid in self._intervals:
            start, stop = level(low.cdf, low.sf), level(high.cdf, high.sf)
            inside = (start < target) & (target < stop)
            u = invert_increasing(
                lambda u: level(*self._curve.masses(u)), target[inside], grid
            )
            position = np.exp(self._curve.log_position(u) + math.log(self._b))
            x[inside] = np.clip(position, low.x, high.x)
            x[target == stop] = high.x
        return x

    def _moment(self, k: int) -> float:
        """By Lagrange inversion, from the power k + 1 of the population's series."""
        # In units of the edge every term is positive and none overflows early.
        a, b = self._kappa * self._b / self.edge, self._b / self.edge
        wishart = MarchenkoPastur(self.rho)
        linear = [b**j * wishart.moment(j) for j in range(k + 1)]
        population = [
            sum(math.comb(n, j) * a ** (n - j) * linear[j] for j in range(n + 1))
            for n in range(k + 1)
        ]
        power = np.ones(1)
        for _ in range(k + 1):
            power = np.convolve(power, population)[: k + 1]
        return float(math.prod([self.edge] * k, start=power[k] / (k + 1)))

    def _q_times_edge(self) -> float:
        w = self._w_edge
        return 1 + w + self._kappa * w / (1 + self.rho * w)

    def _parameter(self, x: Array, grid: Array) -> Array:
        target = np.log(x) - math.log(self._b)
        return invert_increasing(self._curve.log_position, target, grid)

    def _symmetrised_cauchy(self, s: Array) -> Array:
        """Solve the equation of `_boundary` for G, for s in the upper half plane.

        Newton's method follows the right root down from far above the support,
        where it is close to 1/s.
        """
        kappa, rho = self._kappa, self.rho
        lift = 4 * math.sqrt(self.edge) / self.beta
        G: Array = 1 / (s + 1j * lift)
        while lift > 1e-17 * np.abs(s).min(initial=np.inf):
            lift /= 2
            for _ in range(3):
                to_pole = 1 - rho * G * G
                value = kappa * G + (1 + (1 - rho) * G * G) / (G * to_pole)
                slope = kappa * G - 1 / G + G * (2 - to_pole) / to_pole**2  # G ds/dG
                G = G * (1 - (value - s - 1j * lift) / slope)
        return G
