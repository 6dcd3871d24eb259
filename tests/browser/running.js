// What an admin does: keys, reports of abuse and the status. And a post from another site.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import {
  ADMIN,
  audit,
  button,
  clipboard,
  EDGE,
  field,
  follow,
  go,
  press,
  shorten,
  shows,
  signedIn,
  unfold,
  visit,
  walk,
} from "./browser.js";

let page;

await walk({
  async "a key is shown once, signs in, and its sign-in ends when it is revoked"() {
    page = await signedIn();
    await follow(page, "Keys");
    await field(page, "Role").selectOption("viewer");
    await press(page, "Make the key", 400);
    await shows(page.locator("#name-fault"), "The name is required.");
    await field(page, "Name").fill("reporting");
    await press(page, "Make the key");
    await audit(page);
    await button(page, "Copy").click();
    await shows(page, "Copied");
    const key = await clipboard(page);
    const other = await signedIn(key);
    await shows(other, "Viewer");
    await follow(page, "Keys");
    assert.ok(!(await page.content()).includes(key));
    await unfold(page, "Revoke reporting");
    await press(page, "Revoke this key");
    await follow(other, "Links");
    await shows(other, "Sign in to Waypost");
  },

  async "a visitor's report is read and acted on"() {
    await shorten("prize", "https://example.com/prize");
    await go(page, `${EDGE}/prize+`);
    await unfold(page, "Report this link");
    await field(page, "What is wrong with it?").fill("It asks for a card number");
    await press(page, "Send the report");
    await go(page, "/abuse");
    await shows(page, "It asks for a card number");
    await press(page, "Turn the link off");
    await shows(page, "No open reports");
    assert.equal(await visit("/prize"), 410);
  },

  async "the status names each part"() {
    await follow(page, "Status");
    await shows(page, "Everything is working.");
    assert.match(await page.locator("main").innerText(), /Store\s+SQLite\s+Answered in .*Working\s+Redis\s+None/s);
  },

  async "a form on another site, or on another port of this host, is refused even with the token"() {
    const token = await page.locator("[name=token]").first().inputValue();
    const form = `<link rel="icon" href="data:,"><form method="post" action="${ADMIN}/new"><input name="token" value="${token}">
      <input name="long_url" value="https://example.com/"><input name="custom_alias" value="forged"><button>Send</button>`;
    const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(form)).unref();
    await once(site.listen(0, "127.0.0.1"), "listening");
    for (const host of ["localhost", "127.0.0.1"]) {
      await go(page, `http://${host}:${site.address().port}/`);
      await press(page, "Send", 403);
      await shows(page, "This form was sent from another site");
    }
    await audit(page);
    assert.equal(await visit("/forged"), 404);
  },
});
