// What all explorers share: layout, redrawing, and a life without a kernel.

import { fault, makeControl, snap } from "./controls.js";
import { element, textColor } from "./text.js";

/**
 * Make an anywidget. `panels` gives the size of each panel, as in explorer.css.
 * `draw(values, hosts, set)` fills the hosts of the panels and returns the live numbers
 * as [label, text or node, color]. `values` holds the parameters and the widget's data,
 * and `set({ name: value })` moves controls, as dragging does.
 *
 * Where parameters are tied, `implied(name)` gives the changes that come with setting
 * one, and `derived(values)` the numbers that controls show in place of their own.
 */
export function explorer(panels, draw, { implied, derived } = {}) {
  function view({ model, el }) {
    const { kind, hint, controls, data } = model.get("_spec");
    const root = makeRoot(kind);
    const notice = element("p", "attn-notice");
    notice.setAttribute("role", "alert");
    const tell = (text) => (notice.textContent = text);
    const bar = element("div", "attn-controls");
    const grid = element("div", "attn-panels");
    const [readings, numbers] = [element("div", "attn-numbers"), element("div")];
    readings.append(numbers);
    const hosts = panels.map((size) => element("div", `attn-panel attn-${size}`));
    grid.append(...hosts);
    const desk = element("div", "attn-desk");
    desk.append(readings, notice, bar);
    root.append(element("p", "attn-hint", hint), grid, desk);

    const send = (changes) => {
      tell("");
      for (const name in changes) model.set(name, changes[name]);
      model.save_changes();
    };
    const set = (changes) => {
      const moved = controls.filter(({ name }) => name in changes);
      send(Object.fromEntries(moved.map((c) => [c.name, snap(changes[c.name], c)])));
    };

    const read = () => Object.fromEntries(controls.map((c) => [c.name, model.get(c.name)]));

    let drawnWidth, faulty;
    const redraw = () => {
      const values = read();
      // A link made in the browser, by jslink, passes no check in Python.
      const faults = controls.map((c) => fault(values[c.name], c)).filter(Boolean);
      grid.style.visibility = numbers.style.visibility = faults.length ? "hidden" : "";
      if (faults.length || faulty) tell(faults.join(" "));
      if ((faulty = faults.length > 0)) return;
      drawnWidth = grid.clientWidth;
      numbers.replaceChildren(...draw({ ...data, ...values }, hosts, set).map(liveNumber));
    };
    // One redraw a frame, however fast the changes come.
    let frame;
    const schedule = () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(redraw);
    };

    const shows = controls.map((control) => {
      const { name } = control;
      const change = (value) => send({ [name]: value, ...implied?.(name) });
      const { node, show } = makeControl(control, change, tell);
      // Without a label, a panel is the control. A button fills the row of numbers.
      if (control.label) (control.button ? readings : bar).append(node);
      return [name, show];
    });
    const showValues = () => {
      const values = read();
      const others = derived?.(values) ?? {};
      for (const [name, show] of shows) show(others[name] ?? values[name], name in others);
    };
    const onChange = () => {
      showValues();
      schedule();
    };

    const listeners = controls.map(({ name }) => [`change:${name}`, onChange]);
    listeners.push(["change:_notice", () => tell(model.get("_notice"))]);
    for (const pair of listeners) model.on(...pair);
    showValues();
    tell(model.get("_notice") ?? "");

    el.replaceChildren(root);
    redraw();
    const observer = new ResizeObserver(() => {
      if (grid.clientWidth !== drawnWidth) schedule();
    });
    observer.observe(grid);
    const lookout = new IntersectionObserver((entries) =>
      root.classList.toggle("attn-in-view", entries.at(-1).isIntersecting),
    );
    lookout.observe(root);
    return () => {
      observer.disconnect();
      lookout.disconnect();
      cancelAnimationFrame(frame);
      for (const pair of listeners) model.off(...pair);
    };
  }
  return { render: view };
}

function makeRoot(kind) {
  // A form keeps its radio buttons apart from those of another explorer.
  const root = element("form", "attn-explorer mathjax_ignore");
  root.dataset.kind = kind;
  root.onsubmit = (event) => event.preventDefault();
  root.autocomplete = "off"; // or Back would restore the thumbs, and nothing else
  // JupyterLab would take the focus, and both it and the book have uses for the keys.
  root.dataset.lmSuppressShortcuts = true;
  for (const type of ["focusin", "keydown"]) {
    root.addEventListener(type, (event) => event.stopPropagation());
  }
  // The browser shows only the focused control, which floats over the panels.
  root.addEventListener("keyup", ({ key, target }) => {
    if (key !== "Tab") return;
    for (const node of [root, target]) {
      node.scrollIntoView({ block: "nearest", behavior: "instant" });
    }
  });
  return root;
}

function liveNumber([label, text, color]) {
  const [pair, value] = [element("div"), element("div", "attn-number")];
  value.append(text instanceof Node ? text : element("span", "", text));
  value.style.color = textColor(color);
  pair.append(element("div", "attn-name", label), value);
  return pair;
}

/** Keep the settings of a view for this tab, and return those that Back should restore. */
function memoryOf(el) {
  const index = [...document.querySelectorAll(".attn-static")].indexOf(el);
  const key = `attnlib ${location.pathname} ${el.dataset.kind} ${index}`;
  const returned = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  try {
    if (!returned) sessionStorage.removeItem(key);
    const kept = JSON.parse(sessionStorage.getItem(key)) ?? {};
    return { kept, keep: (values) => sessionStorage.setItem(key, JSON.stringify(values)) };
  } catch {
    return { kept: {}, keep() {} }; // a sandboxed frame has no storage
  }
}

/** Replace the still pictures of one kind by live views, on a stand-in for the model. */
export function mountWithoutKernel({ render }, kind) {
  const waiting = `.attn-static[data-kind="${kind}"][data-state]`;
  for (const el of document.querySelectorAll(waiting)) {
    const { kept, keep } = memoryOf(el);
    const state = { ...JSON.parse(el.dataset.state), ...kept };
    delete el.dataset.state;
    const events = new EventTarget();
    const model = {
      get: (name) => state[name],
      set(name, value) {
        state[name] = kept[name] = value;
        events.dispatchEvent(new Event(`change:${name}`));
      },
      on: (event, listener) => events.addEventListener(event, listener),
      save_changes: () => keep(kept),
    };
    render({ model, el });
  }
}
