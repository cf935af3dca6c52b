"""The Marchenko–Pastur law."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from attnlib._ranges import RHO_RANGE
from attnlib._validation import Array, real_array, scalar
from attnlib.spectrum._law import Law
from attnlib.spectrum._numerics import invert_increasing

_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class MarchenkoPastur(Law):
    r"""The limit law of the eigenvalues of :math:`GG^\top/p`.

    Here :math:`G` is an :math:`\ell\times p` standard Gaussian matrix and
    :math:`\ell/p\to\rho`. The law has mean 1.
    See :doc:`/book/00b-what-random-matrices-do`.

    Methods follow `scipy.stats`. All count the :attr:`atom` at 0, except `pdf` and
    `support`, which describe the continuous part. The density is taken as 0 at the
    ends of the support, also at the pole x = 0 that it has for ``rho = 1``.

    Parameters
    ----------
    rho : float
        The aspect ratio, from 1e-5 to 1e4.

    Examples
    --------
    >>> law = MarchenkoPastur(4)
    >>> law.support(), law.atom
    ((1.0, 9.0), 0.75)
    """

    rho: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "rho", scalar("rho", self.rho, *RHO_RANGE))

    @property
    def atom(self) -> float:
        """The mass at 0, which is positive when ``rho > 1``."""
        return max(0.0, 1 - 1 / self.rho)

    def support(self) -> tuple[float, float]:
        """Return the ends of the continuous part; the atom lies outside it."""
        root = math.sqrt(self.rho)
        return (1 - root) ** 2, (1 + root) ** 2

    def moment_series(self, z: ArrayLike) -> Any:
        r"""Return :math:`M_\rho(z)=\int (1-zx)^{-1}\,d\mathrm{MP}_\rho(x)`.

        Near 0 this is the power series of the moments. Any real `z` is allowed
        whose reciprocal is off the support.
        """
        z = real_array("z", z)
        with np.errstate(divide="ignore", over="ignore"):
            s = 1 / z
        low, high = self.support()
        if ((low <= s) & (s <= high)).any():
            raise ValueError(f"1/z must lie off the support [{low:g}, {high:g}]")
        return (1 + disc_root(s, self.rho))[()]

    def _pdf(self, x: Array) -> Array:
        low, high = self.support()
        x = np.clip(x, low, high)
        height = np.sqrt((high - x) * (x - low)) / (2 * np.pi * self.rho)
        return np.asarray(height / np.where(x > 0, x, 1))

    def _tail(self, x: Array, upper: bool) -> Array:
        low, high = self.support()
        inside = np.clip(x, low, high)
        mass = self._mass(np.sqrt(inside - low), np.sqrt(high - inside), upper)
        # Below the atom, between it and the continuous part, and above that.
        steps = [1.0, min(1.0, 1 / self.rho), 0.0] if upper else [0.0, self.atom, 1.0]
        return np.select([x < 0, x <= low, x >= high], steps, np.clip(mass, 0, 1))

    def _quantile(self, mass: Array, upper: bool) -> Array:
        low, high = self.support()
        width, sign = high - low, -1 if upper else 1

        def level(log_odds: Array) -> Array:  # the odds are (x - low) / (high - x)
            left, right = np.sqrt(width * special.expit([log_odds, -log_odds]))
            tail = np.maximum(self._mass(left, right, upper), _TINY)
            return np.asarray(sign * np.log(tail))

        grid = np.append(-700, np.linspace(-40, 36, 200))
        log_odds = invert_increasing(level, sign * np.log(mass + _TINY), grid)
        x = np.minimum(low + width * special.expit(log_odds), high)
        at_bottom = mass >= min(1, 1 / self.rho) if upper else mass <= self.atom
        at_top = mass == (0 if upper else 1)
        return np.select([at_bottom, at_top], [0.0 if self.atom else low, high], x)

    def _mass(self, left: Array, right: Array, upper: bool) -> Array:
        """Return a tail's mass, from the roots of x's distances to the two ends."""
        rho, root = self.rho, math.sqrt(self.rho)
        rise = 2 * min(1, root) / (1 + root)  # 1 - sqrt(low / high)
        turn = np.arctan2(rise * left * right, left**2 + (1 - rise) * right**2)
        skew = (left * right / 2 - abs(1 - rho) * turn) / (np.pi * rho)
        share = 2 / (np.pi * max(1, rho))
        if upper:
            return np.asarray(share * np.arctan2(right, left) - skew)
        return np.asarray(self.atom + share * np.arctan2(left, right) + skew)

    def _moment(self, k: int) -> float:
        narayana = [math.comb(k, j) * math.comb(k, j + 1) / k for j in range(k)]
        return float(np.polyval(narayana, self.rho)) if k else 1.0


def disc_root(s: Array, rho: float) -> Array:
    """Solve ``(1 + w)(1 + rho w) = s w`` for the root with ``|w| < 1/sqrt(rho)``."""
    centred, radius = s - 1 - rho, 2 * math.sqrt(rho)
    size = np.abs(centred)
    root = np.sqrt(np.maximum(size - radius, 0)) * np.sqrt(size + radius)
    return np.asarray(np.sign(centred) / (size / 2 + root / 2))
