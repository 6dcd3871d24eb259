// The list of links, and the overview.

import assert from "node:assert/strict";
import {
  api,
  audit,
  comesTo,
  field,
  follow,
  go,
  keyFor,
  loads,
  press,
  read,
  shorten,
  shows,
  signedIn,
  visit,
  walk,
} from "./browser.js";

let page;
const TARGET = "https://example.com/";
const listed = () => page.locator(".list li bdi:not(.title)").allInnerTexts();
const lists = (...codes) => comesTo(listed, codes);

await api(
  "POST",
  "/shorten/bulk",
  Array.from({ length: 55 }, (_, n) => ({ long_url: TARGET, custom_alias: `old${n}` })),
);
await shorten("menu", `${TARGET}lunch`, { title: "Café card", tags: ["print"] });
await shorten("docs/setup", `${TARGET}manual`, { tags: ["print", "help"] });
await shorten("later", TARGET, { starts_at: "2099-01-01T00:00:00Z" });
await shorten("over", TARGET, { expires_at: "2020-01-01T00:00:00Z" });
await shorten("elsewhere", TARGET, { site: "brief" });
for (const path of ["/menu", "/menu", "/docs/setup", "/old%20prices", "/old%20prices"]) await visit(path);
await visit("/menu", { "user-agent": "curl/8.5.0" });
await comesTo(async () => (await api("GET", "/stats")).bots, 1);

await walk({
  async "search goes as you type, and is in the address"() {
    page = await signedIn();
    await follow(page, "Links");
    await page.keyboard.press("/");
    await page.keyboard.type("café");
    await lists("menu");
    await page.getByRole("img", { name: "2 clicks in the last 14 days" }).waitFor();
    await page.reload();
    await lists("menu");
    await field(page, "Search").fill("nothing like it");
    await shows(page, "No link fits");
  },

  async "it filters by tag, state and site, sorts, and turns pages"() {
    await follow(page, "Show all links");
    await follow(page, "Next page");
    assert.equal((await listed()).at(-1), "tasting");
    await field(page, "State").selectOption("Scheduled");
    await lists("later");
    await field(page, "State").selectOption("Live");
    await comesTo(async () => (await listed()).slice(0, 2), ["docs/setup", "menu"]);
    await field(page, "State").selectOption("Expired");
    await lists("over");
    await field(page, "State").selectOption("Any state");
    await field(page, "Filter by tag").fill("print");
    await lists("docs/setup", "menu");
    await field(page, "Order").selectOption("Most clicks");
    await lists("menu", "docs/setup");
    assert.equal(new URL(page.url()).search, "?tag=print&sort=clicks");
    await page.locator(".sites summary").click();
    await follow(page, "brief.test brief");
    await lists("elsewhere");
    await loads(page, () => page.goBack());
  },

  async "bulk actions tag, turn off and delete, and a deletion is undone"() {
    await field(page, "Select all").check();
    await shows(page, "2 selected");
    await audit(page);
    await field(page, "Tag to add or remove").fill("2030");
    await loads(page, () => page.keyboard.press("Enter"));
    await shows(page, "Tagged 2 links.");
    assert.deepEqual((await read("menu")).tags, ["print", "2030"]);
    await field(page, "Select menu").check();
    await press(page, "Turn off");
    assert.equal(await visit("/menu"), 410);
    await field(page, "Select all").check();
    await press(page, "Delete");
    await lists();
    await press(page, "Undo");
    await lists("menu", "docs/setup");
  },

  async "a link that cannot be changed is named, and the rest are changed"() {
    await api("DELETE", "/urls/docs%2Fsetup");
    await field(page, "Select all").check();
    await press(page, "Turn on");
    await shows(page, "Turned on 1 link.");
    await shows(page, 'There is no link with the code "docs/setup".');
    await audit(page);
    await go(page, "/links?state=deleted");
    await field(page, "Select docs/setup").check();
    await press(page, "Restore");
    assert.equal((await read("docs/setup")).deleted, false);
  },

  async "the overview has the clicks, top links and dead targets"() {
    await follow(page, "Overview");
    assert.deepEqual(await page.locator(".totals dd").allInnerTexts(), ["3", "1", "1"]);
    assert.deepEqual(await page.locator("a.bar bdi").allInnerTexts(), ["/menu", "/docs/setup"]);
    await follow(page, "Fix tasting");
    assert.match(await field(page, "Target").inputValue(), /events\/tasting$/);
  },

  async "a missed path is one click from becoming a redirect"() {
    await follow(page, "Overview");
    await follow(page, "Redirect /old%20prices");
    await page.locator("#long_url:focus").fill(`${TARGET}prices`);
    await loads(page, () => page.keyboard.press("Enter"));
    assert.equal(await visit("/old%20prices"), `${TARGET}prices`);
    await follow(page, "Overview");
    await shows(page, "Nobody got lost");
  },

  async "each role is offered what it may do, and refused the rest"() {
    const sections = () => page.getByRole("navigation", { name: "Sections" }).getByRole("link").allInnerTexts();
    page = await signedIn(await keyFor("reporting", "viewer"));
    assert.deepEqual(await sections(), ["Overview", "Links", "Export"]);
    assert.equal(await field(page, "Long URL").count(), 0);
    await go(page, "/links/menu/edit", 403);
    await shows(page, "A viewer may change nothing.");
    await audit(page);

    page = await signedIn(await keyFor("marketing", "editor", ["brief"]));
    assert.deepEqual(await sections(), ["Overview", "Links", "Import", "Export"]);
    await field(page, "Long URL").fill(TARGET);
    await press(page, "Shorten");
    await shows(page.locator(".made"), "brief.test/");
    assert.equal((await listed()).length, 1);
    await go(page, "/links/elsewhere", 403);
  },
});
