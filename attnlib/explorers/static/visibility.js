// The outlier that the largest entry makes, and the map of the three regimes.

import { BulkLaw } from "./bulk.js";
import { explorer } from "./explorer.js";
import { bisect, geomspace, largest, remember } from "./numerics.js";
import { outlierProbability, spike, topScore } from "./outliers.js";
import { Plot } from "./plot.js";
import { formatFixed, formatNumber } from "./text.js";

const SIZE_RANGE = [1e2, 1e16];
const BETA_RANGE = [0.25, 3.5];
const SIZES = geomspace(...SIZE_RANGE, 71);
const RARE = 0.05;
const NO_HEAD = "none: p < 1";
const REGIME_COLORS = { edge: "blue", outliers: "red" };

/** The β at which an outlier stops being rare, given the upper quantile of the score. */
function border(n, rho, score) {
  const hidden = (beta) => {
    const law = new BulkLaw(beta, rho);
    return law.edge >= n || spike(n, beta, score) > law.spikeThreshold;
  };
  return bisect(hidden, ...BETA_RANGE, 26);
}

/** ρ at n tokens, while the parameter named `fixed` keeps its value. */
const shapeAt = (n, fixed, value) => (fixed === "rho" ? value : n / value);

/** All that does not depend on β: three quantiles of the top score, and the borders. */
const survey = remember((fixed, value) => {
  const shapes = SIZES.map((n) => shapeAt(n, fixed, value));
  const scores = [RARE, 0.5, 1 - RARE].map((u) =>
    SIZES.map((n, i) => topScore(n, shapes[i], u)),
  );
  const lastEdge = SIZES.map((n, i) => border(n, shapes[i], scores[2][i]));
  const lastBulk = SIZES.map((n, i) =>
    bisect((beta) => new BulkLaw(beta, shapes[i]).edge >= n, ...BETA_RANGE, 26),
  );
  return { shapes, scores, lastEdge, lastBulk };
});

const bulkAt = (n, law) => n >= law.rho && n > law.edge;

/** The length from which the regime is "edge" for good; 0 or ∞ if off the map. */
const edgeFrom = remember((beta, fixed, value) => {
  const shows = (n) => {
    const law = new BulkLaw(beta, shapeAt(n, fixed, value));
    return bulkAt(n, law) && outlierProbability(n, beta, law) <= RARE;
  };
  const last = SIZES.findLastIndex((n) => !shows(n));
  if (last < 0) return 0;
  if (last === SIZES.length - 1) return Infinity;
  return bisect(shows, SIZES[last], SIZES[last + 1], 30);
});

/** `quantiles` are those of ℓs₂² in units of the edge, at each of `sizes`. */
export function compute(parameters) {
  const { beta, n_tokens: n, fixed, [fixed]: value } = parameters;
  const rho = shapeAt(n, fixed, value);
  const law = new BulkLaw(beta, rho);
  const { shapes, scores, lastEdge, lastBulk } = survey(fixed, value);
  const laws = shapes.map((shape) => new BulkLaw(beta, shape));
  const withBulk = [...SIZES.keys()].filter((i) => bulkAt(SIZES[i], laws[i]));
  const result = {
    edge: law.edge,
    onset: edgeFrom(beta, fixed, value),
    sizes: withBulk.map((i) => SIZES[i]),
    quantiles: scores.map((row) =>
      withBulk.map((i) => laws[i].outlier(spike(SIZES[i], beta, row[i])) / laws[i].edge),
    ),
    lastEdge,
    lastBulk,
  };
  if (!bulkAt(n, law)) return { ...result, regime: n < rho ? NO_HEAD : "no bulk" };
  const probability = outlierProbability(n, beta, law);
  return {
    ...result,
    probability,
    regime: probability > RARE ? "outliers" : "edge",
    median: law.outlier(spike(n, beta, topScore(n, rho, 0.5))),
  };
}

function draw(parameters, [left, right], set) {
  const { beta, rho, n_tokens: n, fixed } = parameters;
  const result = compute(parameters);
  const { edge, sizes, quantiles, regime, median, probability, onset } = result;
  const x = { domain: SIZE_RANGE, log: true, title: "tokens ℓ" };
  const hasBulk = regime in REGIME_COLORS;

  const rise = Math.max(largest(quantiles[2]), 3);
  const range = [rise ** -0.16, rise ** 1.35];
  const plot = new Plot(left, {
    label: "The predicted outlier, in units of the edge, against the number of tokens",
    x,
    y: { domain: range, log: true, title: "ℓs_{2}^{2} / E_{+}" },
  });
  plot.rect([1, sizes[0]], range, { color: "muted", opacity: 0.25 });
  const band = { color: "red", width: 9, opacity: 0.2 };
  plot.band(sizes, quantiles[0], quantiles[2], band);
  plot.line(sizes, quantiles[1], { color: "red", width: 2 });
  plot.hline(1, { color: "blue", width: 2 });
  plot.vline(n, { width: 1, dash: "2 3" });
  plot.legend(
    [
      ["median (heuristic)", { color: "red", width: 2 }],
      ["90% of draws", band],
    ],
    { right: true },
  );
  plot.text(x.domain[1], 1, "edge", { anchor: "end", color: "blue", dy: 12 });
  if (hasBulk) plot.marker(n, median / edge);

  const map = new Plot(right, {
    label: "Map of the regimes edge, outliers and no bulk",
    x,
    y: { domain: BETA_RANGE, title: "inverse temperature β" },
  });
  const level = (beta) => SIZES.map(() => beta);
  map.band(SIZES, level(0), result.lastEdge, { color: "blue", opacity: 0.2 });
  map.band(SIZES, result.lastEdge, result.lastBulk, { color: "red", opacity: 0.2 });
  map.band(SIZES, result.lastBulk, level(4), { color: "muted", opacity: 0.25 });
  map.line(SIZES, result.lastEdge, { color: "blue", width: 1.2 });
  const shortest = fixed === "rho" ? rho : 1; // or p would be below 1
  map.rect([1, shortest], BETA_RANGE, { color: "paper", opacity: 1 });
  map.text(1e12, 0.9, "edge", { anchor: "middle", halo: false });
  map.text(1e7, 2.6, "outliers", { anchor: "middle", halo: false });
  map.text(Math.max(100, shortest), 3.3, "no bulk", { dx: 5, halo: false });
  map.handle(n, beta, (n_tokens, beta) => set({ n_tokens, beta }));

  const percent = (chance) => `${formatFixed(100 * chance, 1)}%`;
  const offMap = { 0: "100 or less", Infinity: "over 10^{16}" };
  return [
    ["regime", regime, REGIME_COLORS[regime] ?? "muted"],
    ["edge E_{+}", formatNumber(edge, 5), "blue"],
    ["median ℓs_{2}^{2}", hasBulk ? formatNumber(median) : "none", "red"],
    ["chance of outlier", hasBulk ? percent(probability) : "none"],
    ["limit shows at ℓ", offMap[onset] ?? formatNumber(onset, 2), "blue"],
  ];
}

/** Of ρ and p, the one that was set last is fixed, and the other follows from ℓ. */
const ties = {
  implied: (name) => (["rho", "head_dim"].includes(name) ? { fixed: name } : {}),
  derived: ({ n_tokens: n, rho, head_dim: p, fixed }) =>
    fixed === "rho" ? { head_dim: n / rho } : { rho: n / p },
};

const widget = explorer(["half", "half"], draw, ties);
export default widget;
