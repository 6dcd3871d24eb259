// Every page, with realistic data: audited in both themes, and held to the width of a phone.
// With WAYPOST_SCREENSHOTS, it saves a picture of each in that folder.

import assert from "node:assert/strict";
import { join } from "node:path";
import { audit, button, chooseFile, EDGE, field, go, open, press, shows, signedIn, walk } from "./browser.js";
import { fillWithSample } from "./sample.js";

const { WAYPOST_SCREENSHOTS: FOLDER } = process.env;
const DESKTOP = { width: 1280, height: 860 };
const PHONE = { width: 375, height: 740 };

async function look(page, name) {
  const save = (view) =>
    FOLDER && page.screenshot({ path: join(FOLDER, `${name}-${view}.png`), fullPage: true, caret: "initial" });
  await page.setViewportSize(DESKTOP);
  await audit(page);
  await save("light");
  await page.emulateMedia({ colorScheme: "dark" });
  await audit(page, { runOnly: ["color-contrast"] });
  await save("dark");
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize(PHONE);
  await save("phone");
  assert.equal(
    await page.evaluate(() => document.documentElement.scrollWidth),
    PHONE.width,
    `${name} scrolls sideways`,
  );
}

async function lookAtEach(page, places) {
  for (const [name, url, status] of places) {
    await go(page, url, status);
    await look(page, name);
  }
}

await walk({
  async "before there is a link"() {
    await lookAtEach(await open(), [["sign-in", "/"]]);
    await lookAtEach(await signedIn(), [["empty", "/?site=brief"]]);
  },

  async "the dashboard"() {
    await fillWithSample(FOLDER ? 500 : 20);
    const page = await signedIn();
    await lookAtEach(page, [
      ["overview", "/"],
      ["links", "/links?made=spring"],
      ["link", "/links/spring"],
      ["edit", "/links/spring/edit"],
      ["history", "/links/spring/history"],
      ["test", "/links/spring/test?country=DE&device=mobile"],
      ["qr", "/links/spring/qr"],
      ["export", "/export"],
      ["keys", "/keys"],
      ["abuse", "/abuse"],
      ["status", "/status"],
      ["refusal", "/links/nothing", 404],
      ["new", "/new"],
    ]);
    await field(page, "Long URL").fill("shop.example.com/sale");
    await press(page, "Make the link", 400);
    await look(page, "new-refused");
    await go(page, "/import");
    await chooseFile(
      page,
      "code,url\nrecipes,https://blog.example.com/recipes\nmenu,https://example.com/menu\nfaq,/help\n",
    );
    await button(page, "Preview").click();
    await shows(page, "Nothing has been changed yet");
    await look(page, "import");
    await go(page, "/links?tag=ads");
    await field(page, "Select all").check();
    await look(page, "selected");
  },

  async "the visitors' pages"() {
    const page = await open();
    await lookAtEach(page, [
      ["visitor-gone", `${EDGE}/winter`, 410],
      ["visitor-password", `${EDGE}/press-kit`],
      ["visitor-preview", `${EDGE}/menu+`],
      ["visitor-public", `${EDGE.replace("127.0.0.1", "localhost")}/`],
    ]);
    await field(page, "Long URL").fill("https://example.org/offer");
    await press(page, "Shorten", 201);
    const { pathname } = new URL(await page.getByRole("link").innerText());
    await lookAtEach(page, [["visitor-warning", new URL(pathname, page.url()).href]]);
  },
});
