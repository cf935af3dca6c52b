// The two terms of the global bound against the radius R, and where they meet.

import { explorer } from "./explorer.js";
import { linspace } from "./numerics.js";
import { Plot } from "./plot.js";
import { formatFixed, formatNumber } from "./text.js";
import { guaranteedExponent, sharpExponent } from "./tokens.js";

const RADII = linspace(0, 8, 401);
const FLOOR = 1e-7;
const CEILING = 30;

export function compute({ n, tau }) {
  const central = (r) => Math.exp(8 * (tau * r) ** 2) / Math.sqrt(n);
  const tail = (r) => Math.exp(-(r * r) / 4);
  const radius = Math.sqrt((2 * Math.log(n)) / (1 + 32 * tau * tau));
  return { central, tail, radius, level: tail(radius) };
}

function draw({ n, tau }, [host]) {
  const { central, tail, radius, level } = compute({ n, tau });
  const plot = new Plot(host, {
    label: "The central and the tail term of the bound against the radius",
    x: { domain: [0, 8], title: "radius R" },
    y: { domain: [FLOOR, CEILING], log: true, title: "term of the bound" },
    height: 310,
  });
  const bound = { color: "muted", width: 8, opacity: 0.25 };
  const sums = RADII.map((r) => central(r) + tail(r));
  plot.line(RADII, sums, bound);
  plot.line(RADII, RADII.map(central), { color: "red", width: 2 });
  plot.line(RADII, RADII.map(tail), { color: "blue", width: 2 });
  plot.vline(radius, { width: 1, dash: "2 3" }, [FLOOR, level]);
  plot.hline(level, { width: 1, dash: "2 3" }, [0, radius]);
  plot.marker(radius, level, { radius: 5.5 });
  plot.text(radius, FLOOR, "R_{n}", { dx: 5 });
  plot.text(0, central(0), "central: exp(8τ^{2}R^{2})/√n", {
    color: "red",
    dx: 8,
    dy: 15,
  });
  plot.text(0, 1, "tail: exp(−R^{2}/4)", { color: "blue", dx: 8, dy: -17 });
  plot.legend([["their sum", bound]], { right: true });
  return [
    ["they meet at R_{n}", formatFixed(radius)],
    ["both are then", formatNumber(level)],
    ["1/√n alone", formatNumber(n ** -0.5), "red"],
    ["guaranteed exponent", formatFixed(guaranteedExponent(tau), 3)],
    ["true (heuristic)", formatFixed(sharpExponent(tau), 3)],
  ];
}

const widget = explorer(["wide"], draw);
export default widget;
