// Markup in everything that a user or visitor can write shows as text, on every page.

import assert from "node:assert/strict";
import {
  api,
  button,
  chooseFile,
  comesTo,
  EDGE,
  field,
  go,
  keyFor,
  press,
  read,
  shorten,
  shows,
  signedIn,
  visit,
  walk,
} from "./browser.js";

const PROBE = `"'><b id=probe>`;
const TARGET = `https://example.com/?q="'><b/id=probe>`;
const CODE = `"'><b id=probe>?#%`;
const link = `/links/${encodeURIComponent(CODE)}`;
const path = `/${encodeURIComponent(CODE)}`;

const key = await keyFor(PROBE, "admin");
const rules = [{ if: { query: { [PROBE]: [PROBE] } }, long_url: TARGET }];
await shorten(CODE, TARGET, { rules, variants: [{ long_url: TARGET, weight: 1 }] }, key);
await api("PATCH", `/urls${path}`, { title: PROBE, tags: [PROBE], expired_url: TARGET }, key);
await visit(path, { referer: PROBE });
await visit(path, { referer: `https://${PROBE}.example/` });
await visit(path, { referer: `https://news.example/${PROBE}` });
await visit(`/"'><b/id=probe>`);
await visit(`${path}+`, {}, `reason=${encodeURIComponent(PROBE)}`);
await comesTo(async () => (await api("GET", "/stats")).missed_paths.length, 1);
await comesTo(async () => (await read(CODE)).click_count, 3);

let page;

async function isText(url, expected = PROBE) {
  if (url) await go(page, url);
  await shows(page.locator("main"), expected);
  assert.equal(await page.locator("#probe").count(), 0, page.url());
}

await walk({
  async "on the dashboard's pages"() {
    page = await signedIn(key);
    const query = encodeURIComponent(PROBE);
    await isText("/", `/"'%3E%3Cb/id=probe%3E`);
    for (const url of [
      `/?tag=${query}`,
      `/links?q=${query}&tag=${query}`,
      `/links?made=${path.slice(1)}`,
      "/keys",
      "/abuse",
    ]) {
      await isText(url);
    }
    for (const tab of ["", "/history", "/qr", `/test?query=${query}%3D${query}`, "/edit"]) await isText(link + tab);
    assert.equal(await field(page, "Title").inputValue(), PROBE);
    assert.equal(await field(page, "Target").inputValue(), TARGET);
  },

  async "a referrer is only ever a host name"() {
    await go(page, link);
    const referrers = page.locator("section", { hasText: "Referrers" }).locator(".cut");
    assert.deepEqual(await referrers.allInnerTexts(), ["news.example", "other"]);
  },

  async "in errors and notices"() {
    await go(page, `/new?custom_alias=${path.slice(1)}`);
    await field(page, "Long URL").fill(TARGET);
    await press(page, "Shorten", 409);
    assert.equal(await field(page, "Code").inputValue(), CODE);
    await isText(null, "id=probe>");
    await go(page, `${link}x`, 404);
    await isText(null, "id=probe>");
  },

  async "in the preview of an import"() {
    await go(page, "/import");
    const cell = (text) => `"${text.replaceAll('"', '""')}"`;
    await chooseFile(page, `code,url,${cell(PROBE)}\n${cell(PROBE)},${cell(TARGET)},\nother,${cell(PROBE)},\n`);
    await button(page, "Preview").click();
    await isText(null, TARGET);
  },

  async "on the visitors' preview"() {
    await isText(`${EDGE}${path}+`, TARGET);
  },

  async "after a deletion"() {
    await go(page, link);
    await press(page, "Delete");
    await isText(null, "Deleted 1 link.");
    await isText("/links?state=deleted");
    await isText(link);
  },
});
