// Sign-on through a real OpenID provider, which requires PKCE and gives addresses and groups by UserInfo.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { ADMIN, audit, field, follow, go, open, press, read, shows, walk } from "./browser.js";

const { ISSUER, CLIENT_SECRET, OTHER_NODE } = process.env;
const ACCOUNTS = {
  marketing: { email: "Marketing@example.com", email_verified: true, groups: ["staff", "campaigns"] },
  finance: { email: "finance@example.com", email_verified: true, groups: ["staff"] },
  unverified: { email: "finance@example.com", email_verified: false },
  outsider: { email: "info@example.org", email_verified: true, groups: ["staff"] },
};

const provider = new Provider(ISSUER, {
  clients: [{ client_id: "waypost", client_secret: CLIENT_SECRET, redirect_uris: [`${ADMIN}/sign-on/callback`] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...ACCOUNTS[accountId] }) }),
});

/** The provider's own sign-in page: a button for each account, and one that declines. */
async function interact(request, response) {
  const accountId = new URL(request.url, ISSUER).searchParams.get("account");
  if (!accountId) {
    const buttons = [...Object.keys(ACCOUNTS), "decline"].map(
      (id) => `<button name="account" value="${id}">${id}</button>`,
    );
    return response
      .setHeader("content-type", "text/html")
      .end(`<link rel="icon" href="data:,"><form>${buttons.join("")}`);
  }
  if (accountId === "decline") return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: "waypost" });
  grant.addOIDCScope("openid email profile");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

const serve = provider.callback();
const server = createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
);
await once(server.unref().listen(new URL(ISSUER).port, "127.0.0.1"), "listening");

async function atProvider(path = "/") {
  const page = await open();
  await go(page, path);
  await follow(page, "Continue with single sign-on");
  return page;
}

await walk({
  async "a group makes an editor, who lands where they were going and owns their links"() {
    const page = await atProvider("/links?sort=code");
    await press(page, "marketing");
    assert.equal(page.url(), `${ADMIN}/links?sort=code`);
    await shows(page, "Editor");
    await field(page, "Long URL").fill("https://example.com/");
    await press(page, "Shorten");
    assert.equal((await read(new URL(page.url()).searchParams.get("made"))).owner, "marketing@example.com");
    await go(page, "/keys", 403);
  },

  async "a domain makes a viewer, until the settings withdraw the grant"() {
    const page = await atProvider();
    await press(page, "finance");
    await shows(page, "Viewer");
    await go(page, OTHER_NODE);
    await shows(page, "Sign in to Waypost");
  },

  async "nobody else is let in"() {
    for (const [account, text] of [
      ["outsider", "No role has been given to info@example.org"],
      ["unverified", "No role has been given to oidc:unverified"],
      ["decline", "The provider did not sign you in (access_denied)"],
    ]) {
      const page = await atProvider();
      await press(page, account, 403);
      await shows(page, text);
      await go(page, "/links");
      await shows(page, "Sign in to Waypost");
      if (account === "decline") await audit(page);
    }
  },

  async "an answer works in no other browser, and another node can take it"() {
    const [page, other] = [await atProvider(), await atProvider()];
    const step = async (url) => (await page.request.get(url, { maxRedirects: 0 })).headers().location;
    const answer = await step(await step(`${page.url()}?account=marketing`));
    await go(other, answer, 401);
    await shows(other, "began in another browser");

    // With its own state, the other browser still lacks the verifier of this code.
    const headers = (await other.request.get("/sign-on", { maxRedirects: 0 })).headers();
    const swapped = new URL(answer);
    swapped.searchParams.set("state", new URL(headers.location).searchParams.get("state"));
    await go(other, swapped.href, 401);
    await shows(other, "The provider did not confirm the sign-on");

    await go(page, answer.replace(ADMIN, OTHER_NODE));
    await shows(page, "marketing@example.com");
    await go(page, "/");
    await shows(page, "marketing@example.com");
  },
});
