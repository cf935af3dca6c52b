// Lists what is cut off at the present width, unless it scrolls and shows that it does.
() => {
  const all = (selector) => [...document.querySelectorAll(`article :is(${selector})`)];
  const scrollsWithCue = (node) => {
    const { overflowX, boxShadow } = getComputedStyle(node);
    const says = (side) => getComputedStyle(node, side).content.includes("scroll");
    const told = node.matches("pre") || says("::before") || says("::after");
    return /auto|scroll/.test(overflowX) && boxShadow !== "none" && told;
  };
  const isCut = (thing) => {
    const box = thing.getBoundingClientRect();
    if (thing.matches("pre")) return thing.scrollWidth > box.width + 2 && !scrollsWithCue(thing);
    for (let node = thing.parentElement; node; node = node.parentElement) {
      if (getComputedStyle(node).overflowX === "visible" && !node.matches("article, .admonition"))
        continue;
      const frame = node.getBoundingClientRect();
      if (frame.width && box.left < frame.left - 2) return true; // out of a scroll's reach
      if (scrollsWithCue(node)) return isCut(node);
      if (frame.width && box.right > frame.right + 3) return true;
    }
    return false;
  };
  const source = (formula) =>
    [...MathJax.startup.document.math]
      .find((item) => item.typesetRoot === formula.parentElement)
      .math.trim();
  const start = (node) => node.textContent.trim().slice(0, 80);
  const wraps = (pre) =>
    getComputedStyle(pre).whiteSpace !== "pre" &&
    (pre.textContent.match(/^[^✓\n]*\S {2,}\S/gm) ?? []).length > 1;
  const { scrollWidth, clientWidth } = document.documentElement;
  return {
    "clipped formulas": all("mjx-math").filter(isCut).map(source),
    "clipped tables and code": all("table, pre").filter(isCut).map(start),
    "columns that wrap": all(".cell_output pre").filter(wraps).map(start),
    "sideways scroll": scrollWidth > clientWidth ? [`${scrollWidth} px`] : [],
  };
};
