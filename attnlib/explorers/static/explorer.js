// What all explorers share: layout, redrawing, and a life without a kernel.

import { makeControl, snap } from "./controls.js";
import { element } from "./text.js";

/**
 * Make an anywidget. `panels` gives the size of each panel, as in explorer.css.
 * `draw(values, hosts, set)` fills the hosts of the panels and returns the live numbers
 * as [label, text, color]; `set({ name: value })` moves controls, as dragging does.
 */
export function explorer(panels, draw) {
  function view({ model, el }) {
    const { kind, hint, controls } = model.get("_spec");
    const root = element("div", "attn-explorer");
    root.dataset.kind = kind;
    const bar = element("div", "attn-controls");
    const grid = element("div", "attn-panels");
    const numbers = element("div", "attn-numbers");
    const hosts = panels.map((size) => element("div", `attn-panel attn-${size}`));
    grid.append(...hosts);
    root.append(element("p", "attn-hint", hint), bar, grid, numbers);

    const send = (changes) => {
      for (const name in changes) model.set(name, changes[name]);
      model.save_changes();
    };
    const set = (changes) => {
      const moved = controls.filter(({ name }) => name in changes);
      send(Object.fromEntries(moved.map((c) => [c.name, snap(changes[c.name], c)])));
    };

    let drawnWidth;
    const redraw = () => {
      const values = Object.fromEntries(
        controls.map((c) => [c.name, model.get(c.name)]),
      );
      drawnWidth = grid.clientWidth;
      numbers.replaceChildren(...draw(values, hosts, set).map(liveNumber));
    };
    // One redraw a frame, however fast the changes come.
    let frame;
    const schedule = () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(redraw);
    };

    const listeners = controls.map((control) => {
      const { name } = control;
      const { node, show } = makeControl(control, (value) => send({ [name]: value }));
      bar.append(node);
      show(model.get(name));
      const listener = () => {
        show(model.get(name));
        schedule();
      };
      model.on(`change:${name}`, listener);
      return [`change:${name}`, listener];
    });

    el.replaceChildren(root);
    redraw();
    const observer = new ResizeObserver(() => {
      if (grid.clientWidth !== drawnWidth) schedule();
    });
    observer.observe(grid);
    return () => {
      observer.disconnect();
      cancelAnimationFrame(frame);
      for (const pair of listeners) model.off(...pair);
    };
  }
  return { render: view };
}

function liveNumber([label, text, color = "ink"]) {
  const [pair, value] = [element("div"), element("div", "attn-number", text)];
  value.style.color = `var(--attn-${color})`;
  pair.append(element("div", "attn-name", label), value);
  return pair;
}

/** Replace the still pictures of one kind by live views, on a stand-in for the model. */
export function mountWithoutKernel({ render }, kind) {
  const waiting = `.attn-static[data-kind="${kind}"][data-state]`;
  for (const el of document.querySelectorAll(waiting)) {
    const state = JSON.parse(el.dataset.state);
    delete el.dataset.state;
    const events = new EventTarget();
    const model = {
      get: (name) => state[name],
      set(name, value) {
        state[name] = value;
        events.dispatchEvent(new Event(`change:${name}`));
      },
      on: (event, listener) => events.addEventListener(event, listener),
      save_changes() {},
    };
    render({ model, el });
  }
}
