// Attention over scalar Gaussian tokens, after attnlib/tokens.

import { linspace, normalDensity, total } from "./numerics.js";

const BINS_PER_UNIT = 8;
const BIN_REACH = 7 * BINS_PER_UNIT; // no draw of random.js exceeds 6.8
const TERMS = 10; // of the series of exp(t δ), where |t δ| ≤ 1/2 on the plotted range

/**
 * Return the function t ↦ Σ y exp(ty) / Σ exp(ty), for |t| ≤ 14. Nearby tokens enter
 * through their Taylor moments, so a call costs the same for any number of them.
 */
export function tiltedMean(tokens) {
  const width = TERMS + 1;
  const moments = new Float64Array((2 * BIN_REACH + 1) * width);
  for (const token of tokens) {
    const bin = Math.round(token * BINS_PER_UNIT);
    const offset = token - bin / BINS_PER_UNIT;
    const start = (bin + BIN_REACH) * width;
    for (let k = 0, power = 1; k < width; k++, power *= offset) {
      moments[start + k] += power;
    }
  }
  const series = new Float64Array(TERMS).fill(1);
  return (t) => {
    for (let k = 1; k < TERMS; k++) series[k] = (series[k - 1] * t) / k;
    const ratio = Math.exp(t / BINS_PER_UNIT);
    let mass = 0;
    let pull = 0;
    for (let bin = -BIN_REACH, weight = 1; bin <= BIN_REACH; bin++, weight *= ratio) {
      const start = (bin + BIN_REACH) * width;
      if (moments[start] === 0) continue;
      let zeroth = 0;
      let first = 0;
      for (let k = 0; k < TERMS; k++) {
        zeroth += series[k] * moments[start + k];
        first += series[k] * moments[start + k + 1];
      }
      mass += weight * zeroth;
      pull += weight * (first + (zeroth * bin) / BINS_PER_UNIT);
    }
    return pull / mass;
  };
}

// The integrand is analytic, so the trapezoidal rule converges geometrically.
const QUERIES = linspace(-7, 7, 141);

/** E_n of the context whose tilted mean is given. */
export function l2Error(mean, tau) {
  const terms = QUERIES.map((x) => (mean(tau * x) - tau * x) ** 2 * normalDensity(x));
  return Math.sqrt(total(terms) * (QUERIES[1] - QUERIES[0]));
}

export const guaranteedExponent = (tau) => 0.5 / (1 + 32 * tau * tau);

export const sharpExponent = (tau) => Math.min(0.5, 1 / (1 + 2 * tau * tau));
