// What is wider than the column is made to fit, or else shows that it scrolls.
(() => {
  const SMALLEST = 0.8; // of a displayed formula's natural size
  const SCROLLERS =
    "div.math mjx-container, span.math.too-wide, pre, .pst-scrollable-table-container, .text_html";
  const all = (selector) => [...document.querySelectorAll(`:is(.bd-article, #search-results) :is(${selector})`)];
  const width = (node) => node.getBoundingClientRect().width;

  function room(inline) {
    let block = inline.parentElement;
    while (getComputedStyle(block).display === "inline") block = block.parentElement;
    const { paddingLeft, paddingRight } = getComputedStyle(block);
    return block.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight);
  }

  // MathJax 3 never breaks a line. Allow it where TeX would: after = or +.
  function allowBreaks(formula) {
    formula.classList.add("breaks");
    for (const sign of formula.querySelectorAll("mjx-math > mjx-mo:is([space='3'], [space='4'])"))
      sign.after(document.createElement("mjx-break"));
  }

  // Each step measures everything before it changes anything, to lay out only once.
  function fit() {
    const [inline, displayed] = [all("span.math:has(mjx-math)"), all("div.math:has(mjx-math)")];
    for (const formula of inline) formula.classList.remove("too-wide");
    for (const box of displayed) box.style.removeProperty("--scale");

    // The margin is for the punctuation, which stays on the formula's line.
    const tooWide = (formula) => room(formula) > 0 && width(formula) > room(formula) - 12;
    const long = inline.filter((formula) => !formula.matches(".breaks") && tooWide(formula));
    const scales = displayed.map((box) => (width(box) - 2) / width(box.querySelector("mjx-math")));
    long.forEach(allowBreaks);
    displayed.forEach((box, i) => {
      if (scales[i] < 1) box.style.setProperty("--scale", Math.max(scales[i], SMALLEST));
    });

    inline
      .filter((formula) => formula.matches(".breaks") && width(formula) > room(formula) + 1)
      .forEach((formula) => formula.classList.add("too-wide"));
    showCues(all(SCROLLERS));
  }

  function showCues(boxes) {
    const hidden = boxes.map((box) => [box.scrollLeft, box.scrollWidth - box.clientWidth - box.scrollLeft]);
    boxes.forEach((box, i) => {
      const [left, right] = hidden[i].map((pixels) => pixels > 2);
      box.classList.toggle("more-left", left);
      box.classList.toggle("more-right", right);
      if (left || right) box.tabIndex = 0;
    });
  }

  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    // Only a formula that scrolls is a stop for the Tab key; see showCues.
    window.MathJax?.startup?.document.menu.menu.store.inTaborder(false);
    await document.fonts.ready;
    let last;
    new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width !== last) requestAnimationFrame(fit);
      last = contentRect.width;
    }).observe(document.querySelector(".bd-article") ?? document.body);
    addEventListener("beforeprint", fit);
    let queued;
    document.addEventListener("toggle", () => {
      cancelAnimationFrame(queued);
      queued = requestAnimationFrame(fit);
    }, true);
    document.addEventListener("scroll", ({ target }) => {
      if (target.matches?.(".more-left, .more-right")) showCues([target]);
    }, true);
    fit();
    document.documentElement.classList.add("fitted");
    dispatchEvent(new Event("fitted"));
  });
})();
