// The address is the page's whole state: `?q=` holds the search, and the fragment names an event or one of its versions.

/** @typedef {{ kind: string, text: string, id: string, version?: string }} Term */

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const count = /** @type {HTMLElement} */ (document.getElementById("count"));
const nothing = /** @type {HTMLElement} */ (document.getElementById("nothing"));
const results = /** @type {HTMLElement} */ (document.getElementById("results"));
const MOST_REASONS = 4;

/** @type {(within: ParentNode, selector: string) => HTMLElement[]} */
const all = (within, selector) => Array.from(within.querySelectorAll(selector));
const links = all(document, "nav li");

// The list and the page have the events in one order. Samples and the page's own words are not searched.
const events = all(document, "article").map((article, index) => {
  const name = all(article, "h2")[0].textContent;
  /** @type {Term[]} */
  const terms = [{ kind: "event", text: name, id: article.id }];
  for (const { id, dataset: { version } } of all(article, "section")) {
    terms.push({ kind: "version", text: `${name}V${version}`, id }, { kind: "version", text: `v${version}`, id });
  }
  for (const element of all(article, "[data-topic], [data-consumer], tbody tr, p")) {
    const section = element.closest("section");
    const { topic, consumer, field, variant, type } = element.dataset;
    const found = {
      aggregate: topic,
      topic: topic && element.textContent,
      consumer: consumer === "" && element.textContent,
      field,
      variant,
      type,
      description: element.matches("p") && element.textContent,
    };
    for (const [kind, text] of Object.entries(found)) {
      if (text) terms.push({ kind, text, id: (section ?? article).id, version: section?.dataset.version });
    }
  }
  return { article, link: links[index], name, terms };
});

/** @type {(term: Term, word: string) => boolean} */
function matches({ kind, text }, word) {
  const own = text.toLowerCase();
  if (kind === "version" || kind === "topic") return own === word;
  // A field matches by its own name, and not by that of the field which holds it.
  if (kind === "field") return own.includes(word, Math.max(0, own.lastIndexOf(".") + 2 - word.length));
  return own.includes(word);
}

/** @type {(query: string) => Map<(typeof events)[number], Term[]>} */
function find(query) {
  const hits = new Map(events.map((event) => [event, /** @type {Term[]} */ ([])]));
  for (const word of query.toLowerCase().split(/\s+/).filter(Boolean)) {
    // Descriptions count only for a word that no name has.
    const isName = events.some(({ terms }) => terms.some((term) => term.kind !== "description" && matches(term, word)));
    for (const [event, reasons] of hits) {
      const found = event.terms.filter((term) => isName !== (term.kind === "description") && matches(term, word));
      if (found.length === 0) hits.delete(event);
      reasons.push(...found);
    }
  }
  return hits;
}

/** @type {(tag: string, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** @type {(event: (typeof events)[number], reasons: Term[]) => HTMLElement} */
function result({ article, name }, reasons) {
  const link = make("a", name);
  // The newest version that has a match comes first.
  link.setAttribute("href", `#${reasons.find(({ id }) => id !== article.id)?.id ?? article.id}`);
  const distinct = reasons.filter((term, index) => reasons.findIndex(({ kind, text }) => kind === term.kind && text === term.text) === index);
  const shown = distinct.slice(0, MOST_REASONS).map(({ kind, text, version }) =>
    make("div", make("small", `${kind} `), make("mark", text), make("small", version ? ` in v${version}` : "")),
  );
  const more = distinct.length > MOST_REASONS ? [make("small", `and ${distinct.length - MOST_REASONS} more`)] : [];
  const about = reasons.length === 0 ? [make("div", make("small", article.querySelector(":scope > p")?.textContent ?? ""))] : [];
  return make("li", link, ...about, ...shown, ...more);
}

/** Makes the page show what the address names. @returns {HTMLElement | undefined} the open event */
function follow() {
  const query = new URLSearchParams(location.search).get("q") ?? "";
  if (search.value !== query) search.value = query;
  const hits = find(query);
  const target = document.getElementById(location.hash.slice(1));
  const open = events.find(({ article }) => article.contains(target));
  for (const event of events) {
    event.article.hidden = event !== open;
    event.link.hidden = !hits.has(event);
    event.link.ariaCurrent = event === open ? "page" : null;
  }
  for (const group of all(document, "nav section")) group.hidden = !group.querySelector("li:not([hidden])");
  results.replaceChildren(...(open ? [] : Array.from(hits, ([event, reasons]) => result(event, reasons))));
  nothing.hidden = open !== undefined || hits.size > 0;
  count.textContent = `${hits.size < events.length ? `${hits.size} of ` : ""}${events.length} event${events.length === 1 ? "" : "s"}`;
  document.title = query ? `${query} · Events` : "Events";
  if (open) {
    const sections = all(open.article, "section");
    const shown = sections.find((section) => section === target) ?? sections[0];
    all(open.article, ".versions a").forEach((link, index) => {
      sections[index].hidden = sections[index] !== shown;
      link.ariaCurrent = sections[index] === shown ? "page" : null;
    });
    document.title = `${open.name} v${shown.dataset.version} · Events`;
  }
  scrollTo(0, 0);
  return open?.article;
}

search.addEventListener("input", () => {
  const address = new URL(location.href);
  address.hash = "";
  address.search = search.value && new URLSearchParams({ q: search.value }).toString();
  // One search is one step of the history, however many keys it takes.
  history[location.hash || !location.search ? "pushState" : "replaceState"](null, "", address);
  follow();
});
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") results.querySelector("a")?.click();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && document.activeElement !== search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
document.addEventListener("click", async (event) => {
  const clicked = /** @type {HTMLElement} */ (event.target).closest("a, button");
  if (clicked instanceof HTMLAnchorElement) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (clicked.matches(".skip")) return all(document, "main")[0].focus();
    if (clicked.href !== location.href) history.pushState(null, "", clicked.href);
    const open = follow();
    if (!clicked.closest(".versions")) open?.focus({ preventScroll: true });
  } else if (clicked?.nextElementSibling) {
    const sample = clicked.nextElementSibling;
    try {
      await navigator.clipboard.writeText(sample.textContent);
      clicked.textContent = "Copied";
    } catch {
      // A page that is served without TLS has no clipboard.
      getSelection()?.selectAllChildren(sample);
      clicked.textContent = "Selected: now copy it";
    }
    clicked.addEventListener("blur", () => (clicked.textContent = "Copy"), { once: true });
  }
});
history.scrollRestoration = "manual";
addEventListener("popstate", follow);
// The browser scrolls to the fragment once the page has loaded.
addEventListener("load", () => requestAnimationFrame(() => scrollTo(0, 0)));
follow();
