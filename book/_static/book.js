// What the theme leaves undone: links into folds, figures, drawers, downloads, printing.

// Called by the script that tools/site/downloads.py writes beside each source file.
// deno-lint-ignore no-unused-vars
function saveSource(name, text) {
  const page = new URL("run-the-book.html", location);
  const linked = text.replaceAll("page *Run the book*", () => `page [Run the book](<${page}>)`);
  const href = URL.createObjectURL(new Blob([linked], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

(() => {
  function onClick(selector, act) {
    document.addEventListener("click", (event) => {
      const target = event.target.closest(selector);
      if (target && !(event.ctrlKey || event.metaKey || event.shiftKey)) act(target, event);
    });
  }

  onClick("a.btn-download-source-button", (link, event) => {
    event.preventDefault();
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
  });

  onClick("dialog:is(.bd-sidebar-primary, .bd-sidebar-secondary) a[href]", (link) =>
    link.closest("dialog").close(),
  );

  onClick("a.enlarge", (link, event) => {
    event.preventDefault();
    const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
    const { src, alt } = link.querySelector("img");
    dialog.append(
      Object.assign(document.createElement("button"), { textContent: "Close" }),
      Object.assign(new Image(), { src, alt }),
    );
    dialog.addEventListener("click", () => dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  });

  // Beside the theme's "Skip to main content", for those who read by keyboard.
  addEventListener("DOMContentLoaded", () => {
    const explorers = [...document.querySelectorAll(".attn-static")];
    const links = explorers.map((explorer, i) => {
      const textContent = `Skip to ${explorers.length > 1 ? `explorer ${i + 1}` : "the explorer"}`;
      const link = Object.assign(document.createElement("a"), { href: "#", textContent });
      link.addEventListener("click", (event) => {
        event.preventDefault();
        explorer.querySelector("[type=range], :checked").focus({ preventScroll: true });
        explorer.scrollIntoView({ behavior: "instant" });
      });
      return link;
    });
    document.querySelector(".skip-link")?.append(...links);
  });

  function revealTarget() {
    const target = document.querySelector(".bd-article :target");
    if (!target) return;
    for (let node = target; node; node = node.parentElement)
      if (node.matches("details")) node.open = true;
    target.scrollIntoView({ behavior: "instant" });
  }
  addEventListener("hashchange", revealTarget);

  // Formulas move the target as they are set. A reader who has moved on is left alone.
  let settled = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  for (const type of ["wheel", "touchmove", "keydown", "pointerdown"])
    addEventListener(type, () => (settled = true), { once: true, passive: true });
  addEventListener("fitted", () => settled || revealTarget());

  // Paper is white, and nothing on it can be unfolded.
  addEventListener("beforeprint", () => {
    const { dataset } = document.documentElement;
    const [theme, shut] = [dataset.theme, document.querySelectorAll("details.fold:not([open])")];
    dataset.theme = "light";
    for (const fold of shut) fold.open = true;
    addEventListener("afterprint", () => {
      dataset.theme = theme;
      for (const fold of shut) fold.open = false;
    }, { once: true });
  });
})();
