// Signing in with a key, and making links.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import {
  audit,
  button,
  clipboard,
  download,
  field,
  fill,
  follow,
  go,
  KEY,
  loads,
  open,
  press,
  read,
  shows,
  signedIn,
  unfold,
  visit,
  walk,
} from "./browser.js";

let page;
const made = (page) => new URL(page.url()).searchParams.get("made");

await walk({
  async "a wrong key is named, and the right one leads on to the page that was asked for"() {
    page = await open();
    await go(page, "/links?sort=code");
    await field(page, "Key").fill("wp_wrong");
    await press(page, "Sign in", 401);
    await shows(page, "The key is unknown, expired or revoked.");
    await audit(page);
    await field(page, "Key").fill(KEY);
    await loads(page, () => page.keyboard.press("Enter"));
    assert.ok(page.url().endsWith("/links?sort=code"));
    assert.doesNotMatch(await page.evaluate(() => document.cookie), /waypost_admin=/);
  },

  async "the empty state teaches the first step"() {
    await follow(page, "Overview");
    await shows(page, "Make your first short link");
    await audit(page);
  },

  async "one paste and one key make a link, and one more copies it"() {
    const target = "https://example.com/?a=1&copy=2";
    await page.evaluate((text) => navigator.clipboard.writeText(text), target);
    await page.getByRole("heading", { name: "Overview" }).click();
    await page.keyboard.press("Control+V");
    await loads(page, () => page.keyboard.press("Enter"));
    assert.equal(await visit(`/${made(page)}`), target);
    await page.locator("[data-copy]:focus").press("Enter");
    await shows(page, "Copied");
    assert.equal(await clipboard(page), `https://short.test/${made(page)}`);
  },

  async "its QR code downloads, in the chosen colour, and scans"() {
    const code = made(page);
    await follow(page, "QR code");
    await field(page, "Squares").fill("#102080");
    await page.waitForURL(/color=%23102080/);
    assert.match(await page.getByText("Download PNG").getAttribute("href"), /color=%23102080/);
    const image = await download(page, "Download PNG");
    const scanned = execFileSync("zbarimg", ["--quiet", "--raw", "--nodbus", `png:${image}`]);
    assert.equal(String(scanned).trim(), `https://short.test/${code}`);
  },

  async "an error stands beside its field, and all that was typed stays"() {
    await follow(page, "Links");
    await field(page, "Long URL").fill("example.com/sale");
    await unfold(page, "Options");
    for (const fold of ["UTM", "Schedule", "Protection", "Rules", "Variants"]) await unfold(page, fold);
    await fill(page, { Code: "pricing", Title: "Spring sale", Tags: "spring, mail", Source: "news letter" });
    await fill(page, { Expires: "2099-07-01T12:00", Password: "open sesame", "Click limit": "50" });
    await fill(page, { Countries: "Germany", "Send them to": "https://example.de/" });
    await button(page, "Add a rule").click();
    const second = page.getByRole("group", { name: "Rule 2" });
    await fill(second, { Devices: "ios", "Send them to": "https://example.com/app" });
    await button(second, "Move this rule up").click();
    await fill(page.getByRole("group", { name: "Variant 1" }), {
      "Variant’s target": "https://example.com/a?x=%2f#top",
    });
    await fill(page.getByRole("group", { name: "Variant 2" }), { "Variant’s target": "https://example.com/b" });

    await press(page, "Make the link", 400);
    await page.locator("#long_url[aria-invalid][aria-describedby=long_url-fault]:focus").waitFor();
    assert.match(await page.locator("#long_url-fault").innerText(), /^This URL .*https/);
    await audit(page);
    await field(page, "Long URL").fill("https://example.com/sale?utm_source=old");
    await press(page, "Make the link", 400);
    await shows(page.locator("#rules-fault"), 'The country of rule 2 has "Germany"');
    await field(page.getByRole("group", { name: "Rule 2" }), "Countries").fill("de, at");
    await press(page, "Make the link", 409);
    await shows(page.locator("#custom_alias-fault"), "would hide the site's page /pricing");
    await page.getByLabel("Take the code anyway").check();
    await press(page, "Make the link");
  },

  async "every option arrived, with times from the browser's zone"() {
    const { long_url, title, tags, expires_at, max_clicks, rules, variants } = await read("pricing");
    const utm = "utm_source=news%20letter";
    assert.deepEqual(
      { long_url, title, tags, expires_at, max_clicks, rules, variants },
      {
        long_url: `https://example.com/sale?${utm}`,
        title: "Spring sale",
        tags: ["spring", "mail"],
        expires_at: "2099-07-01T10:00:00Z",
        max_clicks: 50,
        rules: [
          { if: { device: ["ios"] }, long_url: `https://example.com/app?${utm}` },
          { if: { country: ["DE", "AT"] }, long_url: `https://example.de/?${utm}` },
        ],
        variants: [
          { long_url: `https://example.com/a?x=%2f&${utm}#top`, weight: 1 },
          { long_url: `https://example.com/b?${utm}`, weight: 1 },
        ],
      },
    );
    assert.match(await visit("/pricing", {}, "password=open+sesame"), /^https:\/\/example\.com\/[ab]/);
  },

  async "a half-typed date is pointed out, and does not pass for none"() {
    await go(page, "/new");
    await field(page, "Long URL").fill("/a-page");
    await unfold(page, "Schedule");
    await field(page, "Expires").pressSequentially("0701");
    await unfold(page, "Schedule");
    await button(page, "Make the link").click();
    await page.locator("#expires_at:focus:invalid").waitFor();
    await field(page, "Expires").fill("2099-07-01T12:00");
    await press(page, "Make the link");
    assert.equal(await visit(`/${made(page)}`), "/a-page");
  },

  async "the theme that was chosen lasts"() {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await button(page, "Switch between light and dark").click();
    await follow(page, "Overview");
    assert.notEqual(await background(), light);
  },

  async "without the script, a link is made, found, deleted and brought back"() {
    page = await signedIn(KEY, { javaScriptEnabled: false });
    await field(page, "Long URL").fill("https://example.com/plain");
    await press(page, "Shorten");
    const code = made(page);
    await field(page, "Search").fill("plain");
    await press(page, "Apply");
    await page.getByRole("checkbox").check();
    await press(page, "Delete");
    assert.equal(await visit(`/${code}`), 404);
    await press(page, "Undo");
    assert.equal(await visit(`/${code}`), "https://example.com/plain");
  },

  async "signing out ends it"() {
    await press(page, "Sign out");
    await go(page, "/links");
    await shows(page, "Sign in to Waypost");
  },
});
