// Ranks the pages, and quotes the best passage of each. Sphinx finds the names of attnlib.
(() => {
  const FORMULA = /(\\\(.*?\\\))/;
  // The first word says what is meant: "solution to exercise 4.2" is a solution.
  const NUMBERED = /^\W*(?:the )?([a-z]*)(?:(?: to| of| for)? ex[a-z]*)?[. ]*?\(?((?:\b[a-z]\.|\d+\.)?\d+)\W*$/i;
  const WEIGHT = { heading: 10, title: 2, prose: 1, code: 0.1, number: 0 };
  // These pages repeat the words of the chapters.
  const SECONDARY = /\/(ledger|terms|bibliography|notation|stored-data)$/;

  const element = (tag, properties, ...children) => {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  };

  // The word as it was typed counts for more than its stem: "normalizer" is not "normal".
  // And a stem need not begin its word: that of "query" is "queri".
  const beginning = (text) => new RegExp(`(?<![\\p{L}\\\\])${_escapeRegExp(text)}`, "iu");
  const finder = (word) =>
    Object.assign(beginning(new Stemmer().stemWord(word).replace(/i$/, "")), {
      typed: beginning(word.replace(/(y|ies|s)$/, "")),
    });

  function bestPassage(passages, words) {
    if (!words.every((word) => passages.some(([, , , text]) => word.test(text)))) return;
    const sections = new Map();
    for (const [anchor, heading, kind, text, fold] of passages) {
      const found = words.filter((word) => word.test(text));
      if (!found.length || !WEIGHT[kind]) continue;
      const typed = found.every((word) => word.typed.test(text));
      const score = WEIGHT[kind] * (found.length === words.length ? 1 : 0.01) * (typed ? 1 : 0.05);
      const section = sections.get(anchor) ?? { anchor, heading, total: 0, best: 0 };
      section.total += score;
      // Of two passages alike, the one that is not folded is quoted.
      const merit = score * (fold ? 0.9 : 1);
      if ((kind === "prose" || kind === "code") && merit > section.best)
        Object.assign(section, { text, fold, best: merit });
      else if (kind === "title" && !section.best) section.fold = fold;
      sections.set(anchor, section);
    }
    const [best] = [...sections.values()].sort((a, b) => b.total - a.total);
    if (best)
      best.text ??= passages.find(
        ([anchor, , kind]) => anchor === best.anchor && kind === "prose",
      )?.[3];
    return best;
  }

  // "Theorem 6.1", "fig 4.2" and "chapter 7" name one thing, and "6.1" a few.
  function numbered(passages, query) {
    const plain = query.replace(/\s+/g, " ").replace(/\bthm/i, "theorem").replace(/\beqn/i, "eq");
    const [, kind, number] = plain.match(NUMBERED) ?? [];
    return passages.filter(([, name, type]) => {
      if (type !== "number") return false;
      const [word, count] = name.toLowerCase().replace(/^\((.*)\)$/, "equation $1").split(" ");
      return count === number?.toLowerCase() && word.startsWith(kind.toLowerCase().slice(0, 3));
    });
  }

  // About fifty words around the first match, with no formula cut in two.
  function quote(text, words) {
    const pieces = text
      .split(FORMULA)
      .flatMap((piece, i) => (i % 2 ? piece : piece.split(/(?<= )/)));
    const matches = (piece) => !FORMULA.test(piece) && words.some((w) => w.test(piece));
    const start = Math.max(pieces.findIndex(matches) - 15, 0);
    const shown = pieces
      .slice(start, start + 50)
      .map((piece) =>
        matches(piece) ? element("span", { className: "highlighted" }, piece) : piece,
      );
    const [before, after] = [start > 0, start + 50 < pieces.length];
    return [before ? "… " : "", ...shown, after ? " …" : ""];
  }

  Search.query = (query) => {
    const parsed = Search._parseQuery(query);
    const words = [...parsed[3]].map(finder);
    const results = [];
    const add = (score, href, title, ...context) => {
      const quoted = element("p", { className: "context" }, ...context);
      results.push({ score, item: element("li", {}, element("a", { href }, title), quoted) });
    };
    const names = new Map(Search._performSearch(...parsed).map((found) => [found[1], found]));
    for (const [page, title, anchor, description, score] of names.values()) {
      // A name of attnlib: first if it is what was typed, and otherwise after the prose.
      const exact = title.toLowerCase().endsWith(`.${query.trim().toLowerCase()}`);
      if (description) add(exact ? 1e6 : score / 100, `${page}.html${anchor}`, title, description);
    }
    for (const [page, passages] of Object.entries(PASSAGES)) {
      const [top, name] = passages.find(([, , kind]) => kind === "heading");
      for (const [anchor, number, , title] of numbered(passages, query))
        add(1e6, `${page}.html#${anchor}`, `${name} › ${number}`, ...quote(title, []));
      const best = bestPassage(passages, words);
      if (!best) continue;
      add(
        best.total * (SECONDARY.test(page) ? 0.05 : 1),
        `${page}.html#${best.fold || best.anchor}`,
        best.anchor === top ? name : `${name} › ${best.heading}`,
        ...quote(best.text ?? "", words),
      );
    }
    const ranked = results.sort((a, b) => b.score - a.score);
    Search.output.append(...ranked.map(({ item }) => item));
    document.getElementById("search-progress")?.replaceChildren();
    _finishSearch(ranked.length);
    MathJax.startup.promise.then(() => MathJax.typesetPromise([Search.output]));
  };
})();
