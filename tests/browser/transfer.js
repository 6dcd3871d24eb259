// Importing, with a preview and progress, and exporting.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import {
  audit,
  button,
  chooseFile,
  download,
  field,
  follow,
  go,
  KEY,
  press,
  shorten,
  shows,
  signedIn,
  unfold,
  visit,
  walk,
} from "./browser.js";

let page;
const counts = () => page.locator("#outcome dd").allInnerTexts();
const downloaded = async (name) => readFileSync(await download(page, name), "utf8");

// The site is asked whether each code is a page. While it keeps its answer for `last`, the import stands still.
let held;
const site = createServer(async (request, response) => {
  if (request.url === "/last") await held;
  response.writeHead(404, { connection: "close" }).end();
});
await once(site.unref().listen(new URL(process.env.SITE).port, "127.0.0.1"), "listening");

await shorten("menu", "https://example.com/old");
const rows = Array.from({ length: 1197 }, (_, n) => (n < 3 ? `item${n},/${n},first` : `,https://example.com/${n},`));
const LIST = ["code,url,tags", "menu,https://example.com/new,", "bad,javascript:alert(1),", ...rows, "last,/end,"].join(
  "\n",
);

await walk({
  async "a preview says what would happen, and changes nothing"() {
    page = await signedIn();
    await follow(page, "Import");
    await chooseFile(page, LIST);
    await button(page, "Preview").click();
    await shows(page, "Nothing has been changed yet");
    assert.deepEqual(await counts(), ["1,198", "0", "0", "2"]);
    assert.match(await page.locator(".results li").nth(1).innerText(), /Line 3\s+bad.*scheme/s);
    await shows(page, "“Update it from the file” replaces it.");
    await audit(page);
    assert.equal(await visit("/item0"), 404);
  },

  async "the import shows its progress, and gives each row back"() {
    await field(page, "If a code is taken").selectOption("update");
    await button(page, "Preview").click();
    await shows(page, "Nothing has been changed yet");
    held = shows(page, "Imported 996 of 1,200 rows");
    await button(page, "Import these rows").click();
    await held;
    await shows(page, "The import is done");
    assert.deepEqual(await counts(), ["1,198", "1", "0", "1"]);
    assert.deepEqual([await visit("/menu"), await visit("/last")], ["https://example.com/new", "/end"]);
    assert.match(await downloaded("Download each row’s result"), /example.com\/7,,https:\/\/short.test\/\w{7},/);
  },

  async "a file that cannot be read says why, and an option mends it"() {
    await chooseFile(page, "code,Ziel,Notiz\nangebot,https://example.de/,neu\n");
    await unfold(page, "If the file is misread");
    await button(page, "Preview").click();
    await shows(page.getByRole("alert"), "say which does, with the option Columns");
    await field(page, "Columns").fill("Ziel=url, Notiz=title");
    await button(page, "Import").click();
    await shows(page, "The import is done");
    assert.equal(await visit("/angebot"), "https://example.de/");
  },

  async "an export has the links that were listed"() {
    await go(page, "/links?tag=first");
    await follow(page, "Export these");
    assert.equal((await downloaded("Download")).trim().split("\n").length, 4);
    await page.getByLabel("JSON lines").check();
    const codes = (await downloaded("Download"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).code);
    assert.deepEqual(codes, ["item0", "item1", "item2"]);
  },

  async "it works without the script"() {
    page = await signedIn(KEY, { javaScriptEnabled: false });
    await follow(page, "Import");
    await chooseFile(page, "plain,https://example.com/plain\n");
    await press(page, "Import");
    await shows(page, "The import is done");
    assert.equal(await visit("/plain"), "https://example.com/plain");
  },
});
