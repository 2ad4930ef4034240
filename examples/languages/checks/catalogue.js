// Uses the catalogue of the shop in a browser. Takes Chromium, the pages of the shop, of odd text and of a long history, and a folder for screenshots.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const [executablePath, shop, odd, evolved, screenshots] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });

async function open(file, options, rest = "") {
  const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const url = pathToFileURL(file).href;
  page.on("request", (request) => assert.ok(request.url().startsWith(url)));
  page.on("console", (message) => assert.fail(message.text()));
  page.on("pageerror", assert.ifError);
  page.on("dialog", () => assert.fail("a script of the schema ran"));
  await page.goto(url + rest);
  return page;
}

const hits = (page) => page.locator("#results a").allTextContents();
const shown = (page) => page.locator("article:visible").innerText();
const has = (text, parts) => parts.forEach((part) => assert.ok(text.includes(part), `${part} is not in ${text}`));
async function find(page, words) {
  await page.keyboard.press("/");
  await page.locator("#search").fill(words);
  await page.locator("#search").blur();
  return hits(page);
}

const backgrounds = new Set();
for (const [device, viewport] of Object.entries({ laptop: { width: 1280, height: 800 }, phone: { width: 360, height: 740 } })) {
  for (const colorScheme of ["light", "dark"]) {
    const views = { shop: [shop, "#event-OrderPlaced"], odd: [odd, "#event-Shapes"], evolved: [evolved, "#event-OrderPlaced"], search: [evolved, "?q=amount"] };
    for (const [name, [file, rest]] of Object.entries(views)) {
      const page = await open(file, { viewport, colorScheme }, rest);
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), viewport.width);
      const counter = await page.locator("#count").boundingBox();
      assert.ok(counter.x > 0 && counter.x + counter.width <= viewport.width);
      backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
      await page.screenshot({ path: `${screenshots}/${name}-${device}-${colorScheme}.png`, fullPage: name === "evolved" });
      await page.close();
    }
  }
}
assert.equal(backgrounds.size, 2);

// What is written today and what has changed come first, and variants look as they do on the wire.
const page = await open(evolved, { viewport: { width: 1280, height: 800 } }, "#event-OrderPlaced");
assert.equal(await page.title(), "OrderPlaced v3 · Events");
has(await shown(page), [
  "v3, in a message that readers from v2 on can read",
  "invoicing reads v2, behind #billing",
  "archive reads v1, and stalls",
  "changed /total/cents u32 → u64",
  '{"kind": "card", …}',
  '{"Pickup": …}',
  '"Post"\tvariant',
]);
assert.ok((await page.locator(".changes:visible").boundingBox()).y < 600);
const sample = await page.locator("pre:visible").innerText();
assert.ok(!/18446744073709551615|""/.test(sample), sample);

// Each version has its own address.
await page.locator(".versions a:visible", { hasText: "v2" }).click();
const older = await open(evolved, {}, new URL(page.url()).hash);
assert.equal(await older.title(), "OrderPlaced v2 · Events");
has(await shown(older), ["written for older readers", "changed key /id → /order_id"]);

// A sample is copied with the keyboard alone.
await page.locator(".versions a:visible").last().focus();
for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
await page.getByText("Copied").waitFor();
assert.deepEqual(JSON.parse(await page.evaluate("navigator.clipboard.readText()")), JSON.parse(await page.locator("pre:visible").innerText()));

for (const [words, found] of [
  ["amount", ["Refunded"]],
  ["name", ["CategoryMoved"]],
  ["total.cents", ["OrderPlaced"]],
  ["OrderPlacedV2", ["OrderPlaced"]],
  ["order INVOICING", ["OrderPlaced"]],
  ["midnight", ["DayClosed"]],
  ["nothing here", []],
]) {
  assert.deepEqual(await find(page, words), found, words);
  assert.equal(await page.locator("nav a:visible").count(), found.length);
  assert.equal(await page.locator("#nothing").isVisible(), found.length === 0);
}

// The page follows its address through a reload and the history.
await find(page, "OrderPlacedV2");
await page.locator("#search").press("Enter");
await page.reload();
assert.deepEqual([await page.title(), await page.locator("#search").inputValue()], ["OrderPlaced v2 · Events", "OrderPlacedV2"]);
await find(page, "amount");
has(await page.locator("#results").innerText(), ["field amount in v1"]);
assert.equal(await page.locator("#count").innerText(), "1 of 4 events");
await page.goBack();
await page.waitForFunction("document.title === 'OrderPlaced v2 · Events'");
has(await shown(page), ["Version 2"]);
assert.equal(await page.locator("#search").inputValue(), "OrderPlacedV2");

const hostile = await open(odd, {}, "?q=onerror");
assert.equal(await hostile.locator("img, script").count(), 1);
has(await hostile.locator("#results").innerText(), ["</script><img src=x onerror=alert(1)>"]);
await browser.close();
