"""How a chapter asserts what it says: each check prints one line, or raises."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import ArrayLike

from attnlib._validation import Array, as_array, real_array, scalar

# Below this tolerance a residual may be rounding error, which differs between
# processors, so the line does not print it.
_TIGHT = 1e-5
_ROUNDING_OF_ZERO = 1e-12
_MOST_VALUES_SHOWN = 4
EXPECTS_FAILURE = re.compile(r"fails\b")  # at the start of the words of a claim
_GO_ON = "This check failed, so the run stopped. The cells below can still be run."
_NOT_REJECTED = (
    "A wrong answer should lie outside the tolerance. With these values it lies "
    "inside, so the experiment cannot tell it from the right one."
)
_NOT_BROKEN = (
    "This check expects the statement to break down. With these values it did not "
    "break down as expected, which does not count against the statement."
)


class ClaimError(AssertionError):
    """Raised when the numbers contradict a claim."""

    def _render_traceback_(self) -> list[str]:
        """Give IPython one line: a failed claim is no fault in attnlib's code."""
        return [f"{self} | {_GO_ON}"]


def check(
    claim: str,
    observed: ArrayLike,
    expected: ArrayLike,
    *,
    rtol: float = 0,
    atol: float = 0,
    hint: str = "",
) -> None:
    """Assert ``|observed - expected| <= atol + rtol * |expected|`` in every entry.

    Parameters
    ----------
    claim : str
        The label of a statement in the book, which may be followed by a colon and
        a few words on what is compared. Words that begin with "fails" mark a check
        which shows that the statement breaks down.
    observed : array_like
        What was measured.
    expected : array_like
        What the claim predicts: one number, or one for each observed value.
    rtol, atol : float, optional
        Relative and absolute tolerance.
    hint : str, optional
        A sentence to add to the message if the claim fails.

    Raises
    ------
    ClaimError
        If the claim fails, or `observed` is None. It says which entry is too high
        or too low. It is an `AssertionError`, which a notebook shows as one line,
        without a traceback.
    ValueError
        If a side is empty or not finite, or the shapes differ.

    Examples
    --------
    >>> check("edge-sticking", 1.77, 1.79, rtol=0.03)
    ✓ edge-sticking | predicted 1.79 | observed 1.77 | tolerance 3%
    """
    observed, expected = _sides(claim, observed, "expected", expected)
    allowed, tolerance = _tolerance(expected, rtol, atol)
    excess = np.abs(observed - expected) - allowed
    holds = bool((excess <= 0).all())
    sides = _both_sides("predicted", expected, observed, excess, holds)
    if holds and max(rtol, atol) <= _TIGHT:
        sides = _without_residual(expected, atol, allowed.max()) or sides
    direction = _direction(observed, expected, excess)
    _report(claim, holds, f"{sides} | tolerance {tolerance}", hint, direction)


def check_below(
    claim: str, observed: ArrayLike, bound: ArrayLike, *, hint: str = ""
) -> None:
    """Assert ``observed <= bound`` in every entry.

    The arguments and errors are those of :func:`check`.

    Examples
    --------
    >>> check_below("normalizer-decay", 0.21, 0.5)
    ✓ normalizer-decay | at most 0.5 | observed 0.21
    """
    _check_bound(claim, observed, bound, hint, upper=True)


def check_above(
    claim: str, observed: ArrayLike, bound: ArrayLike, *, hint: str = ""
) -> None:
    """Assert ``observed >= bound`` in every entry, like :func:`check_below`."""
    _check_bound(claim, observed, bound, hint, upper=False)


def check_rejects(
    claim: str,
    observed: ArrayLike,
    wrong: ArrayLike,
    *,
    rtol: float = 0,
    atol: float = 0,
    hint: str = "",
) -> None:
    """Assert that :func:`check` would fail with `wrong` as its prediction.

    This shows that a tolerance is tight enough to tell two answers apart. With
    arrays, one entry outside the tolerance is enough.

    Examples
    --------
    >>> check_rejects("edge-sticking", 1.77, 1.14, rtol=0.03)
    ✓ edge-sticking | rejects 1.14 | observed 1.77 | tolerance 3%
    """
    observed, wrong = _sides(claim, observed, "wrong", wrong)
    allowed, tolerance = _tolerance(wrong, rtol, atol)
    excess = np.abs(observed - wrong) - allowed
    holds = bool((excess > 0).any())
    verb = "rejects" if holds else "does not reject"
    sides = _both_sides(verb, wrong, observed, excess, holds)
    _report(claim, holds, f"{sides} | tolerance {tolerance}", hint, _NOT_REJECTED)


def _check_bound(
    claim: str, observed: ArrayLike, bound: ArrayLike, hint: str, *, upper: bool
) -> None:
    observed, bound = _sides(claim, observed, "bound", bound)
    excess = observed - bound if upper else bound - observed
    holds, verb = bool((excess <= 0).all()), "at most" if upper else "at least"
    sides = _both_sides(verb, bound, observed, excess, holds)
    _report(claim, holds, sides, hint, _direction(observed, bound, excess))


def _sides(
    claim: str, observed: ArrayLike, name: str, other: ArrayLike
) -> tuple[Array, Array]:
    if not isinstance(claim, str):
        raise TypeError(f"claim must be a label such as 'edge-sticking'; got {claim!r}")
    observed = as_array("observed", observed)
    if observed.dtype == object and any(value is None for value in observed.flat):
        raise ClaimError(
            f"✗ {claim} | your function returned nothing (is `return` missing?)"
        )
    observed, other = real_array("observed", observed), real_array(name, other)
    if observed.size == 0:
        raise ValueError("observed is empty, so there is nothing to check")
    if other.ndim and other.shape != observed.shape:
        raise ValueError(
            f"{name} must be one number or have the shape of observed, "
            f"{observed.shape}; got {other.shape}"
        )
    return observed, other


def _tolerance(reference: Array, rtol: float, atol: float) -> tuple[Array, str]:
    rtol, atol = scalar("rtol", rtol, 0), scalar("atol", atol, 0)
    parts = []
    if rtol:
        parts.append(f"{100 * rtol:.3g}%" if rtol >= 1e-3 else f"{rtol:.2g} relative")
    if atol:
        parts.append(f"±{atol:.2g}")
    return atol + rtol * np.abs(reference), " and ".join(parts) or "0"


def _both_sides(
    verb: str, reference: Array, observed: Array, excess: Array, holds: bool
) -> str:
    digits, note = 3, ""
    observed, reference = observed.ravel(), reference.ravel()
    if not holds:  # enough to tell the two sides apart where they differ most
        i = excess.argmax()
        pair = observed[i], np.broadcast_to(reference, observed.shape)[i]
        apart = (n for n in range(3, 18) if len({f"{x:.{n}g}" for x in pair}) == 2)
        digits = next(apart, 3)
    if observed.size > _MOST_VALUES_SHOWN:
        note = f" (worst of {observed.size})"
        worst = [excess.argmax()]
        reference = np.broadcast_to(reference, observed.shape)[worst]
        observed = observed[worst]
    return (
        f"{verb} {_show(reference, digits)} | observed {_show(observed, digits)}{note}"
    )


def _without_residual(expected: Array, atol: float, allowed: float) -> str:
    """Report an agreement by the prediction alone, or return "" if that would mislead.

    The wording follows from the prediction and the tolerance, and never from the
    residual, so it is the same on every processor.
    """
    shown, note = expected.ravel(), ""
    if shown.size > _MOST_VALUES_SHOWN:
        shown, note = shown[[np.abs(shown).argmax()]], f" (largest of {shown.size:,})"
    zero = np.abs(shown) <= atol / 100
    if not (zero | (np.abs(shown) >= 1e4 * atol)).all():
        return ""  # the sides may differ in the digits that are printed
    values = _show(np.where(zero, 0, shown)) + note
    if zero.any() and atol > _ROUNDING_OF_ZERO:
        return f"predicted {values} | observed within {allowed:.2g} of that"
    return f"both {values}"


def _direction(observed: Array, reference: Array, excess: Array) -> str:
    """Say on which side the worst entry misses."""
    worst = np.unravel_index(excess.argmax(), excess.shape)
    side = "high" if (observed > reference)[worst] else "low"
    if observed.size == 1:
        return f"The observed value is too {side}."
    return f"The observed value at index {', '.join(map(str, worst))} is too {side}."


def _show(values: Array, digits: int = 3) -> str:
    return ", ".join(f"{value + 0.0:.{digits}g}" for value in values)


def _report(claim: str, holds: bool, details: str, hint: str, meaning: str) -> None:
    if not holds:
        if EXPECTS_FAILURE.match(claim.partition(": ")[2]):
            meaning = f"{meaning} {_NOT_BROKEN}"
        parts = filter(None, [details, meaning, hint])
        raise ClaimError(" | ".join([f"✗ {claim}", *parts]))
    print(f"✓ {claim} | {details}")
