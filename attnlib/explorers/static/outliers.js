// The largest entry of A as a spike, after attnlib/spectrum/finite_size.py. Heuristic.

import { normalDensity } from "./numerics.js";

/** P(N(0, 1) > z) for z ≥ 0, to a relative error below 1e-10. */
function normalTail(z) {
  if (z < 3) {
    let sum = 0;
    for (let k = 1, term = z; term > 1e-15; term *= (z * z) / (k += 2)) sum += term;
    return 0.5 - normalDensity(z) * sum;
  }
  let fraction = z;
  for (let k = Math.ceil(5 + 250 / (z * z)); k > 0; k--) fraction = z + k / fraction;
  return normalDensity(z) / fraction;
}

/** exp(y) − 1 − y, which cancels near 0. */
const expRemainder = (y) =>
  Math.abs(y) < 1e-3 ? ((y * y) / 2) * (1 + y / 3 + (y * y) / 12) : Math.expm1(y) - y;

/** P(S > score) for S = N(0, 1) χ_p / √p: the trapezoidal rule in y = log(χ²/p). */
function scoreTail(score, p) {
  const integral = (level) => {
    const ratio = (level * level) / p;
    const excess = (2 * ratio) / (1 + Math.sqrt(1 + 4 * ratio));
    const saddle = Math.log1p(excess);
    const step = Math.min(0.3, 0.8 * Math.sqrt(2 / (p * (1 + 2 * excess))));
    const term = (y) =>
      Math.exp((-p / 2) * expRemainder(y)) * normalTail(level * Math.exp(-y / 2));
    let sum = term(saddle);
    for (let k = 1, pair = sum; pair > 1e-12 * sum; k++) {
      pair = term(saddle - k * step) + term(saddle + k * step);
      sum += pair;
    }
    return step * sum;
  };
  return integral(score) / (2 * integral(0));
}

/** A quantile of the largest of the n² scores, taken as independent. */
export function topScore(n, rho, level) {
  const target = Math.log(-Math.expm1(Math.log(level) / (n * n)));
  const miss = (score) => Math.log(scoreTail(score, n / rho)) - target;
  // The secant method, from near the answer for Gaussian scores.
  let old = Math.sqrt(-2 * target);
  let [score, oldMiss] = [old - 0.5, miss(old)];
  for (let step = 0; step < 20 && Math.abs(score - old) > 1e-7; step++) {
    const newMiss = miss(score);
    const next = score - (newMiss * (score - old)) / (newMiss - oldMiss);
    [old, oldMiss, score] = [score, newMiss, next];
  }
  return score;
}

/** The strength θ² = n (A_ij − 1/n)² of the entry that has this score. */
export function spike(n, beta, score) {
  const weight = 1 / (1 + (n - 1) * Math.exp(beta * (beta / 2 - score)));
  return n * (weight - 1 / n) ** 2;
}

/** The chance that some entry makes an outlier, where there is a bulk. */
export function outlierProbability(n, beta, law) {
  const theta = Math.sqrt(law.spikeThreshold);
  const weight = 1 / n + theta / Math.sqrt(n);
  if (weight >= 1) return 0;
  const score = beta / 2 + Math.log1p((Math.sqrt(n) * theta) / (1 - weight)) / beta;
  return -Math.expm1(n * n * Math.log1p(-scoreTail(score, n / law.rho)));
}
