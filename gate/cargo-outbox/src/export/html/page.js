const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const count = /** @type {HTMLElement} */ (document.getElementById("count"));
const nothing = /** @type {HTMLElement} */ (document.getElementById("nothing"));
const links = Array.from(document.querySelectorAll("nav li"), (item) => /** @type {HTMLElement} */ (item));

// The list and the page have the events in one order. Samples and the page's own words are not searched.
const events = Array.from(document.querySelectorAll("article"), (article) => {
  const parts = article.querySelectorAll("h2, p, dd > :not(.quiet), tbody th, tbody td");
  return { article, text: Array.from(parts, (part) => part.textContent).join("\n").toLowerCase() };
});

/** @returns {void} */
function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  events.forEach(({ article, text }, index) => {
    article.hidden = links[index].hidden = !words.every((word) => text.includes(word));
  });
  for (const group of document.querySelectorAll("section")) {
    group.hidden = !group.querySelector("li:not([hidden])");
  }
  const shown = events.filter(({ article }) => !article.hidden).length;
  nothing.hidden = shown > 0;
  count.textContent = `${shown < events.length ? `${shown} of ` : ""}${events.length} event${events.length === 1 ? "" : "s"}`;
}

search.addEventListener("input", filter);
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") links.find((link) => !link.hidden)?.querySelector("a")?.click();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && document.activeElement !== search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
filter();
