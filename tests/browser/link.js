// One link: its report, its rules on trial, edits by two people, and its history.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
  api,
  audit,
  comesTo,
  download,
  field,
  fill,
  follow,
  go,
  keyFor,
  loads,
  press,
  read,
  shorten,
  shows,
  signedIn,
  unfold,
  visit,
  walk,
} from "./browser.js";

let page;
const totals = () => page.locator(".totals dd").allInnerTexts();
const panel = (title) => page.locator("section", { has: page.getByRole("heading", { name: title }) });

const before = await shorten("sale", "https://example.com/sale", {
  tags: ["a, b", "c"],
  expires_at: "2099-01-01T00:00:07.5Z",
  rules: [
    { if: { country: ["DE"], system: ["ios"] }, long_url: "https://example.de/ios" },
    {
      if: { query: { from: ["mail & post"], beta: [] }, until: "2098-01-01T00:00:00Z" },
      long_url: "https://example.com/mail",
    },
  ],
  variants: [
    { long_url: "https://example.com/a", weight: 3 },
    { long_url: "https://example.com/b", weight: 0 },
  ],
});
for (const country of ["FR", "FR", "JP"])
  await visit("/sale", { referer: "https://news.example/", "cf-ipcountry": country });
await visit("/sale", { "user-agent": "curl/8.5.0" });
await comesTo(async () => (await api("GET", "/urls/sale/stats")).bots, 1);

await walk({
  async "the report has people beside bots, the breakdowns and the variants"() {
    page = await signedIn();
    await go(page, "/links/sale");
    assert.deepEqual(await totals(), ["3", "1", "1"]);
    await shows(panel("Referrers"), "news.example");
    assert.match(await panel("Countries").innerText(), /France\s+2\s+67%\s+Japan\s+1\s+33%/);
    assert.match(
      await panel("Variants").innerText(),
      /example.com\/a\s+100%\s+100%\s+3\s+example.com\/b\s+0%\s+0%\s+0/,
    );
    await page.locator("[data-chart]").hover({ position: { x: 2, y: 50 } });
    await shows(page.locator(".cursor"), "People: 0");
  },

  async "the range is picked, and faulty dates are named"() {
    await follow(page, "7 days");
    assert.equal(await page.locator(".footnote tbody tr").count(), 7);
    assert.match(readFileSync(await download(page, "Download CSV"), "utf8"), /referrers,news.example,3/);
    await unfold(page, "Dates");
    await fill(page, { "First day": "2020-03-29", "Last day": "2020-03-01" });
    await press(page, "Show", 400);
    await shows(page, "The first day must be before");
    await fill(page, { "Last day": "2020-03-29" });
    await press(page, "Show");
    assert.deepEqual(await totals(), ["0", "0", "0"]);
    assert.equal(await page.locator(".footnote tbody tr").count(), 23, "the hours of that day in Berlin");
  },

  async "a described visitor is told where they would go, and is not counted"() {
    const destinations = () => page.locator(".destination").allInnerTexts();
    await follow(page, "Test");
    await comesTo(destinations, ["100% · https://example.com/a", "0% · https://example.com/b"]);
    await field(page, "Query").fill("beta&from=mail+%26+post");
    await comesTo(destinations, ["https://example.com/mail?beta&from=mail+%26+post"]);
    await field(page, "System").selectOption("iOS");
    await fill(page, { Country: "d", Query: "" });
    await comesTo(destinations, ["The country must be two letters, such as DE or GB."]);
    await field(page, "Country").fill("de");
    await comesTo(destinations, ["https://example.de/ios"]);
    await shows(page, "Rule 1 is the first that holds.");
    await field(page, "Time, if not now").fill("2099-06-01T00:00");
    await shows(page, "That is because it has expired.");
    assert.equal((await read("sale")).click_count, 3);
  },

  async "an edit changes only what was edited"() {
    await follow(page, "Edit");
    await field(page, "Title").fill("Sale");
    await field(page.getByRole("group", { name: "Rule 1" }), "Languages").fill("de");
    await field(page, "Tags").fill(`${await field(page, "Tags").inputValue()}, d`);
    await press(page, "Save changes");
    await shows(page, "Your changes are saved.");
    const after = await read("sale");
    before.rules[0].if.language = ["de"];
    assert.deepEqual(after, {
      ...before,
      title: "Sale",
      tags: ["a, b", "c", "d"],
      click_count: 3,
      updated_at: after.updated_at,
    });
  },

  async "two people who edit at once do not overwrite each other"() {
    const other = await signedIn(await keyFor("support", "admin"));
    await go(other, "/links/sale/edit");
    await follow(page, "Edit");
    await fill(other, { Title: "Their title", Target: "https://example.com/theirs" });
    await press(other, "Save changes");
    await fill(page, { Title: "My title", Tags: "mine" });
    await press(page, "Save changes", 412);
    await shows(page, "Someone else changed this link while you were editing (Target, Title)");
    await shows(page.locator("#title-fault"), "Their title");
    await audit(page);
    assert.equal((await read("sale")).title, "Their title");
    await press(page, "Save changes");
    const { title, tags, long_url } = await read("sale");
    assert.deepEqual([title, tags, long_url], ["My title", ["mine"], "https://example.com/theirs"]);
  },

  async "the history says who changed what, and restores a version"() {
    await follow(page, "History");
    const entries = page.locator(".timeline > li");
    assert.match(await entries.nth(1).innerText(), /Updated by support.*example.com\/sale.*example.com\/theirs/s);
    await loads(page, () => entries.last().getByRole("button").click());
    const { title, long_url } = await read("sale");
    assert.deepEqual([title, long_url], [null, "https://example.com/sale"]);
  },

  async "a deleted link's page offers to restore it"() {
    await press(page, "Delete");
    assert.equal(await visit("/sale"), 404);
    await go(page, "/links/sale");
    await audit(page);
    await press(page, "Restore the link");
    assert.equal(await visit("/sale"), "https://example.com/a");
  },
});
