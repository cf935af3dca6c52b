"""The Cauchy transform of the bulk law on its support, as an explicit curve.

Put ``s = sqrt(x / b)``. The Cauchy transform g of the law of ±s solves

    s = 1/g + kappa g + g / (1 - rho g²),

the quartic of chapter 4 with ``g² = w / (1 + rho w)``. On the support s is real
and g is not. With ``t = |g|²`` the imaginary part of the equation then gives

    (Re g)² = (1 + rho t) e / (4 rho (1 - kappa t)),
    e = (1 + rho t)(1 - kappa t) - t,

and the real part gives ``s = 2 Re g (1 + rho kappa t²) / (t (1 + rho t))``. So one
real equation replaces the choice among four complex roots. The curve starts at
x = 0, at the positive root t0 of e. Its parameter is ``u = log((t0 - t) / t)``,
in which every factor is a sum of positive terms and nothing cancels.
"""

import math
from typing import Any

import numpy as np

from attnlib._validation import Array

_U_AT_ZERO = -2200.0  # x is then below the smallest float, for every beta and rho


class BoundaryCurve:
    """Position, density and mass along the support, in units where b = 1."""

    def __init__(self, kappa: float, rho: float) -> None:
        self.kappa, self.rho = kappa, rho
        linear = 1 + kappa - rho
        root = math.hypot(linear, 2 * math.sqrt(kappa * rho))
        if linear > 0:
            self.t0 = 2 / (linear + root)
        else:
            self.t0 = (root - linear) / (2 * kappa * rho)

    def grid(self, t_start: float | None, t_end: float) -> Array:
        """Return parameters that span one interval; None starts it at x = 0."""
        end = self._parameter_at_edge(t_end)
        if t_start is None:
            return np.append(_U_AT_ZERO, np.linspace(min(end, 0) - 40, end, 400))
        return np.linspace(self._parameter_at_edge(t_start), end, 400)

    def log_position(self, u: Array) -> Array:
        """Return log s²."""
        t, _, log_cos2 = self._polar(u)
        stretch = (1 + self.rho * (self.kappa * t) * t) / (1 + self.rho * t)
        result: Array = log_cos2 + np.log(4 * stretch**2 / t)
        return result

    def height(self, u: Array) -> Array:
        """Return |Im g|, which is pi s times the density of s²."""
        t, _, sin = self._direction(u)
        result: Array = np.sqrt(t) * sin
        return result

    def mass(self, u: Array) -> Array:
        """Return the distribution function."""
        t, cos, sin = self._direction(u)
        real, imag = t * (cos * cos - sin * sin), 2 * t * cos * sin  # of g²
        rho = self.rho
        slope = self.kappa + 2 / ((1 - rho * real) ** 2 + (rho * imag) ** 2)
        area = 2 * (t * slope) * cos * sin  # slope * imag, which could underflow
        turn = np.arctan2(rho * imag, 1 - rho * real) / rho
        result: Array = (2 * np.arctan2(cos, sin) + area - turn) / np.pi
        return result

    def _direction(self, u: Array) -> tuple[Array, Array, Array]:
        """Return t = |g|², and the cosine and sine of arg g."""
        t, slack, log_cos2 = self._polar(u)
        rho = self.rho
        # Near the pole at rho g² = 1 the angle is small, and 1 - cos² would cancel.
        distance2 = t * (1 + rho * t) / (self.t0 * slack)  # |1 - rho g²|²
        near_pole = (distance2 - (1 - rho * t) ** 2) / (4 * rho * t)
        sin2 = np.where(distance2 < 0.25, near_pole, -np.expm1(log_cos2))
        return t, np.exp(log_cos2 / 2), np.sqrt(np.where(sin2 > 0, sin2, 0))

    def _polar(self, u: Array) -> tuple[Array, Array, Array]:
        """Return t = |g|², (1 - kappa t) / t0 and the logarithm of cos²(arg g)."""
        kappa, rho, t0 = self.kappa, self.rho, self.t0
        odds = np.exp(u)
        t = t0 / (1 + odds)
        # 1 - kappa t is t0 / (1 + rho t0) + kappa (t0 - t), here divided by t0.
        slack = 1 / (1 + rho * t0) + kappa * odds / (1 + odds)
        log_ratio = np.log(self._factor(t) / slack) - 2 * math.log(t0)
        return t, slack, u + log_ratio

    def _factor(self, t: Any) -> Any:
        """Return t0 (1 + rho t) e / (4 rho (t0 - t))."""
        rho = self.rho
        return (1 + rho * t) * (1 + rho * (self.kappa * t) * self.t0) / (4 * rho)

    def _parameter_at_edge(self, t: float) -> float:
        """Return u where g is real. For large kappa, t0 - t is lost to rounding."""
        kappa, rho, t0 = self.kappa, self.rho, self.t0
        if t < t0 / 2:
            return math.log(t0 / t - 1)
        # cos² = 1 is linear in the odds (t0 - t) / t, and this is its solution.
        slope = self._factor(t) - kappa * t * t0
        return 2 * math.log(t0) - math.log((1 + rho * t0) * slope)
