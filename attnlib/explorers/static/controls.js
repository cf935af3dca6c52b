// The native control for a parameter, as _parameters.py describes it.

import { clamp } from "./numerics.js";
import { element, parseNumber, verbatim } from "./text.js";

/** The slider of a control: its range, the place of a value, and the value at a place. */
function track({ low, high, step, factor, stops, whole }) {
  if (stops) {
    const place = (value) => stops.findIndex((stop) => stop >= value);
    return { max: stops.length - 1, place, value: (i) => stops[i] };
  }
  const steps = (value) =>
    factor ? Math.log(value / low) / Math.log(factor) : (value - low) / step;
  const value = (i) => {
    const exact = clamp(factor ? low * factor ** i : low + step * i, low, high);
    if (whole) return Math.round(exact);
    return Number(factor ? exact.toPrecision(3) : exact.toFixed(10)) + 0;
  };
  return { max: Math.round(steps(high)), place: (x) => Math.round(steps(x)), value };
}

/** The nearest value that the slider of a control can take. */
export function snap(value, control) {
  const slider = track(control);
  return slider.value(slider.place(clamp(value, control.low, control.high)));
}

/** A value as one would type it, with all the digits that tell it from the slider's. */
function typed(value, { step, whole }) {
  const short = value % 1 ? Number(value.toPrecision(6)) : value;
  if (short >= 1e6 && short % 1000 === 0) return short.toExponential().replace("+", "");
  const cents = step && !whole && Number(short.toFixed(2)) === short;
  return cents ? short.toFixed(2) : String(short);
}

/** Why a control cannot take a number, or nothing if it can. */
export function fault(x, control, text = x) {
  const { name, label, low, high, whole, options } = control;
  if (options || (low <= x && x <= high && (!whole || x % 1 === 0))) return "";
  const kind = whole ? "whole number" : "number";
  return `${label || name} must be a ${kind} ${rangeOf(control)}; got “${text}”.`;
}

const rangeOf = (c) => `from ${typed(c.low, c)} to ${typed(c.high, c)}`;

/**
 * Return { node, show }. `show(value)` displays a value, `change(value)` reports one,
 * and `refuse(reason)` reports a typed value that cannot be taken. `show(value, true)`
 * displays one that follows from other controls.
 */
export function makeControl(control, change, refuse) {
  const make = control.button ? makeButton : control.options ? makeChoice : makeSlider;
  return make(control, change, refuse);
}

/** A label around an unseen radio button, which brings the keyboard with it. */
export function radio(name, choose) {
  const node = element("label", "attn-option");
  node.append(Object.assign(element("input"), { type: "radio", name, oninput: choose }));
  return node;
}

function makeButton({ name, label, high }, change) {
  const node = Object.assign(element("button", "", label), { type: "button", name });
  const show = (seed) => (node.onclick = () => change((seed + 1) % (high + 1)));
  return { node, show };
}

function makeChoice({ name, label, options, captions }, change) {
  const node = element("div", "attn-choice");
  node.setAttribute("role", "radiogroup");
  node.setAttribute("aria-label", label);
  const choices = options.map((option, i) => {
    const choice = radio(name, () => change(option));
    choice.append(verbatim("span", "", captions[i]));
    return choice;
  });
  node.append(element("span", "", label), ...choices);
  const show = (value) => (choices[options.indexOf(value)].control.checked = true);
  return { node, show };
}

function makeSlider(control, change, refuse) {
  const { name, label } = control;
  const { max, place, value: valueAt } = track(control);
  const slider = Object.assign(element("input"), { type: "range", name, min: 0, max });
  slider.setAttribute("aria-label", label);
  slider.oninput = () => change(valueAt(slider.valueAsNumber));

  const box = Object.assign(element("input", "attn-value"), { type: "text" });
  const range = rangeOf(control);
  box.title = `Type a value ${range}`;
  box.setAttribute("aria-label", `${label}, ${range}`);
  const fit = () => box.style.setProperty("--attn-length", box.value.length);
  box.oninput = fit;
  const show = (value, derived) => {
    node.classList.toggle("attn-derived", derived);
    slider.value = place(value);
    box.value = typed(derived ? Number(value.toPrecision(3)) : value, control);
    fit();
    slider.setAttribute("aria-valuetext", box.value);
    box.onchange = () => {
      const text = box.value.trim();
      const x = parseNumber(text);
      show(value, derived);
      const reason = fault(x, control, text);
      if (reason) refuse(reason);
      else change(x);
    };
  };

  const node = element("div", "attn-slider");
  node.append(element("span", "", label), box, slider);
  return { node, show };
}
