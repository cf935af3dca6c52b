// The bulk law of Part I, after attnlib/spectrum, for the explorers' ranges only.
// As there, b = β², a = exp(b) − 1 − b and κ = a/b, and Φ is rational in w.

import { bisect } from "./numerics.js";

export class BulkLaw {
  constructor(beta, rho) {
    const b = beta * beta;
    const a = Math.expm1(b) - b;
    const kappa = a / b;
    Object.assign(this, { a, b, kappa, rho });

    const cubic = (w) => (1 + rho * w) * (2 * rho * w * w + w - 1) + kappa * w;
    const wEdge = bisect((w) => cubic(w) > 0, 0, 1, 64);
    /** The critical points of Φ, by height: the ends of a gap, if any, then the edge. */
    this.critical = [...this.#gapRoots(wEdge), wEdge].map((w) => this.#point(w));
    this.edge = this.critical.at(-1).x;
    this.spikeThreshold = b * (rho + 1 / wEdge);
    /** The ends of the continuous part of the population law η. */
    this.population = [-1, 1].map((sign) => a + b * (1 + sign * Math.sqrt(rho)) ** 2);
  }

  /** The Silverstein map, for 1/q off the support of η. */
  phi(q) {
    const centred = (1 / q - this.a) / this.b - 1 - this.rho;
    const root = Math.sqrt(Math.max(centred * centred - 4 * this.rho, 0));
    return this.#point(2 / (centred + Math.sign(centred) * root)).x;
  }

  /** The density, from the real curve of attnlib/spectrum/_boundary.py. */
  pdf(x) {
    const { b, kappa, rho } = this;
    const linear = 1 + kappa - rho;
    const t0 = 2 / (linear + Math.sqrt(linear * linear + 4 * kappa * rho));
    const ends = [{ x: 0, t: t0 }, ...this.critical];
    const above = ends.findIndex((end) => x < end.x);
    if (x <= 0 || above % 2 !== 1) return 0;

    const real2 = (t) =>
      ((1 + rho * t) * (1 + rho * t - t / (1 - kappa * t))) / (4 * rho);
    const position = (t) =>
      4 * b * real2(t) * ((1 + rho * kappa * t * t) / (t * (1 + rho * t))) ** 2;
    const t = bisect((t) => position(t) > x, ends[above - 1].t, ends[above].t);
    return Math.sqrt(Math.max(t - real2(t), 0) / (b * x)) / Math.PI;
  }

  /** Where a spike of strength θ² puts the top value. */
  outlier(theta2) {
    if (theta2 <= this.spikeThreshold) return this.edge;
    return this.#point(this.b / (theta2 - this.rho * this.b)).x;
  }

  #point(w) {
    const v = 1 + this.rho * w;
    const d = (1 + w) * v + this.kappa * w;
    return { q: w / (this.b * d), x: (this.b * d * d) / (w * v), t: w / v };
  }

  /** In v = 1 + ρw, the cubic without the edge has two negative roots, or no gap. */
  #gapRoots(wEdge) {
    const { kappa, rho } = this;
    const vEdge = 1 + rho * wEdge;
    const product = kappa / (2 * vEdge);
    const sum = ((1 - rho + kappa) / 2 - product) / vEdge;
    if (rho <= 1 || sum >= -2 * Math.sqrt(product)) return [];
    const far = (sum - Math.sqrt(sum * sum - 4 * product)) / 2;
    return [product / far, far].map((v) => (v - 1) / rho);
  }
}
