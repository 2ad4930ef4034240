// Uses the catalogue of the shop in a browser. Takes Chromium, the shop's page, a page of odd text, and a folder for screenshots.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const [executablePath, shop, odd, screenshots] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });

async function open(file, options) {
  const page = await browser.newPage(options);
  const url = pathToFileURL(file).href;
  page.on("request", (request) => assert.equal(request.url(), url));
  page.on("console", (message) => assert.fail(message.text()));
  page.on("pageerror", assert.ifError);
  page.on("dialog", () => assert.fail("a script of the schema ran"));
  await page.goto(url);
  return page;
}

const shown = (page) => page.locator("article:visible h2").allTextContents();
const backgrounds = new Set();
for (const [device, viewport] of Object.entries({ laptop: { width: 1280, height: 800 }, phone: { width: 360, height: 740 } })) {
  for (const colorScheme of ["light", "dark"]) {
    for (const [name, file] of Object.entries({ shop, odd })) {
      const page = await open(file, { viewport, colorScheme });
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), viewport.width);
      backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
      await page.screenshot({ path: `${screenshots}/${name}-${device}-${colorScheme}.png` });
    }
  }
}
assert.equal(backgrounds.size, 2);

const page = await open(shop, { viewport: { width: 1180, height: 780 } });
assert.deepEqual(await shown(page), ["EntitlementGranted", "OrderPlaced"]);
const text = await page.locator("#event-OrderPlaced").innerText();
for (const part of ["outbox.event.order", "/order_id", "invoicing reads v2 #billing", "An ISO 4217 code.", "changed /total u32 → Money"]) {
  assert.ok(text.includes(part), `${part} is not in ${text}`);
}
for (const [words, found] of [["CURRENCY", ["OrderPlaced"]], ["nothing here", []], ["feature", ["EntitlementGranted"]], ["order invoicing", ["OrderPlaced"]]]) {
  await page.locator("h1").click();
  await page.keyboard.press("/");
  await page.keyboard.type(words);
  assert.deepEqual(await shown(page), found);
  assert.equal(await page.locator("nav a:visible").count(), found.length);
  assert.equal(await page.locator("#nothing").isVisible(), found.length === 0);
}
await page.screenshot({ path: `${screenshots}/search.png` });
for (const key of ["Enter", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
assert.match(await page.locator("pre:visible").first().innerText(), /"order_id"/);

const hostile = await open(odd);
assert.equal(await hostile.locator("img, script").count(), 1);
assert.ok((await hostile.locator("main").textContent()).includes("</script><img src=x onerror=alert(1)>"));
await browser.close();
