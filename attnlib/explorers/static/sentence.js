// The weights that one word gives to the words of its sentence.

import { radio } from "./controls.js";
import { explorer } from "./explorer.js";
import { largest, maskedSoftmax, total } from "./numerics.js";
import { element, formatFixed, verbatim } from "./text.js";

export function compute({ query, head, sharpness, scores }) {
  const row = new Map(scores).get(head)[query];
  const weights = maskedSoftmax(row, sharpness);
  return {
    weights,
    seen: row.map((score) => score !== null),
    effective: 1 / total(weights.map((weight) => weight * weight)),
  };
}

/** The words are made once, so that they keep the focus and their bars can glide. */
function layOut(host, words, set) {
  const line = element("div", "attn-sentence");
  line.setAttribute("role", "radiogroup");
  line.setAttribute("aria-label", "the word that looks");
  words.forEach((word, query) => {
    const node = radio("query", () => set({ query }));
    const column = element("span", "attn-column");
    column.append(element("span", "attn-share"), element("span", "attn-bar"));
    node.append(column, verbatim("span", "attn-word", word));
    node.title = word;
    line.append(node);
  });
  const key = "The framed word is the query. Each bar is the weight of the word below.";
  host.append(line, element("p", "attn-key", key));
}

function percent(weight) {
  if (weight > 0 && weight < 0.005) return "<1%";
  return `${Math.round(100 * weight)}%`;
}

function draw(parameters, [host], set) {
  const { words, query } = parameters;
  const { weights, seen, effective } = compute(parameters);
  if (!host.firstChild) layOut(host, words, set);
  host.querySelectorAll("label").forEach((node, j) => {
    const share = seen[j] ? percent(weights[j]) : "hidden";
    node.control.checked = j === query;
    node.control.setAttribute("aria-label", `${words[j]}: ${share}`);
    node.classList.toggle("attn-masked", !seen[j]);
    node.style.setProperty("--attn-weight", weights[j].toFixed(4));
    node.querySelector(".attn-share").textContent = share;
  });
  const visible = total(seen);

  const best = largest(weights);
  const tied = weights.filter((weight) => weight === best).length > 1;
  const winner = tied ? "a tie" : words[weights.indexOf(best)];
  return [
    ["reads most", verbatim("span", "attn-token", winner), "blue"],
    ["with weight", formatFixed(best), "blue"],
    ["effective words", `${formatFixed(effective, 1)} of ${visible}`],
  ];
}

const widget = explorer(["wide"], draw);
export default widget;
