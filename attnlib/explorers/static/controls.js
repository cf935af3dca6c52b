// The native control for a parameter, as _parameters.py describes it.

import { clamp } from "./numerics.js";
import { element, formatFixed, formatNumber, spoken } from "./text.js";

/** Where a value lies on a slider that multiplies: the number of steps from its start. */
const stepsTo = (value, { low, factor }) => Math.log(value / low) / Math.log(factor);

/** The nearest value that the slider of a control can take. */
export function snap(value, control) {
  const { low, high, step, factor, whole } = control;
  const inside = clamp(value, low, high);
  if (!factor) return Number((Math.round(inside / step) * step).toPrecision(12));
  const exact = low * factor ** Math.round(stepsTo(inside, control));
  return whole ? Math.round(exact) : Number(exact.toPrecision(3));
}

/** Return { node, show }: `show(value)` displays a value, `change(value)` reports one. */
export function makeControl(control, change) {
  return (control.button ? makeButton : makeSlider)(control, change);
}

function makeButton({ name, label, high }, change) {
  const node = Object.assign(element("button", "", label), { type: "button", name });
  const show = (seed) => (node.onclick = () => change((seed + 1) % (high + 1)));
  return { node, show };
}

function makeSlider(control, change) {
  const { name, label, low, high, step, factor, whole } = control;
  const range = factor
    ? { min: 0, max: Math.round(stepsTo(high, control)), step: 1 }
    : { min: low, max: high, step };
  const input = Object.assign(element("input"), { type: "range", name, ...range });
  input.setAttribute("aria-label", label);
  input.oninput = () => {
    const position = input.valueAsNumber;
    change(snap(factor ? low * factor ** position : position, control));
  };
  // JupyterLab would take the focus, and use the keys to move between cells.
  input.addEventListener("focusin", (event) => event.stopPropagation());
  input.addEventListener("keydown", (event) => {
    if (/^(Arrow|Page|Home|End)/.test(event.key)) event.stopPropagation();
  });

  const display = element("span", "attn-value");
  const node = element("label");
  node.append(element("span", "", label), display, input);
  const show = (value) => {
    const text = factor ? formatNumber(value, whole ? 6 : 3) : formatFixed(value);
    input.value = factor ? Math.round(stepsTo(value, control)) : value;
    input.setAttribute("aria-valuetext", spoken(text));
    display.replaceChildren(element("span", "", text));
  };
  return { node, show };
}
