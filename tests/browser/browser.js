// What the walks stand on: a real Chromium that fails on any console error, and the node that the Rust test started.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { request } from "node:http";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const { ADMIN, EDGE, KEY } = process.env;
export const FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0";
const PATIENCE_MS = 30_000;

let browser;
const faults = [];

/** Runs the named steps in order. */
export async function walk(steps) {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  const onlyLoopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost";
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--no-proxy-server", onlyLoopback] });
  try {
    for (const [name, step] of Object.entries(steps)) {
      console.error(`- ${name}`);
      await step();
      assert.deepEqual(faults, [], "errors in the console");
    }
  } finally {
    await browser.close();
  }
}

/** A page in a browser profile of its own. */
export async function open(options = {}) {
  const context = await browser.newContext({
    baseURL: ADMIN,
    timezoneId: "Europe/Berlin",
    permissions: ["clipboard-read", "clipboard-write"],
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  page.expectedStatuses = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => {
    // Chromium logs every answer of 400 and up, even a page that explains a refusal.
    const isExpected = message.text().includes(`responded with a status of ${page.expectedStatuses[0]} `);
    if (isExpected) page.expectedStatuses.shift();
    else if (message.type() === "error") faults.push(`${message.location().url}: ${message.text()}`);
  });
  return page;
}

export async function signedIn(key = KEY, options = {}) {
  const page = await open(options);
  await page.goto("/");
  await field(page, "Key").fill(key);
  await press(page, "Sign in");
  return page;
}

export const field = (within, label) => within.getByLabel(label, { exact: true });
export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const unfold = (page, name) => page.locator("summary", { hasText: name }).first().click();
export const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

export const chooseFile = (page, text) =>
  field(page, "File").setInputFiles({ name: "links.csv", mimeType: "text/csv", buffer: Buffer.from(text) });

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByText(name, { exact: true }).click()]);
  return file.path();
}

export async function fill(within, values) {
  for (const [label, value] of Object.entries(values)) await field(within, label).fill(value);
}

/** Does something that loads a page, which must have this status. */
export async function loads(page, act, status = 200) {
  if (status >= 400) page.expectedStatuses.push(status);
  const [response] = await Promise.all([page.waitForNavigation(), act()]);
  assert.equal(response.status(), status, response.url());
}

export const go = (page, url, status) => loads(page, () => page.goto(url), status);
export const press = (page, name, status) => loads(page, () => button(page, name).click(), status);
export const follow = (page, name, status) =>
  loads(page, () => page.getByRole("link", { name, exact: true }).click(), status);

/** Waits until the text is visible. */
export const shows = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Waits until `read` gives what is expected. */
export async function comesTo(read, expected) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  }
}

/** Fails on whatever axe-core finds, but the minor. */
export async function audit(page, options = {}) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate((options) => window.axe.run(options), options);
  const found = violations.filter(({ impact }) => impact !== "minor");
  const lines = found.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
  assert.deepEqual(lines, [], page.url());
  assert.ok(passes.length > 0);
}

export async function api(method, path, body, key = KEY) {
  const headers = { authorization: `Bearer ${key}` };
  const response = await fetch(`${ADMIN}/api${path}`, { method, headers, body: body && JSON.stringify(body) });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

export const shorten = (code, target, fields, key) =>
  api("POST", "/shorten", { custom_alias: code, long_url: target, ...fields }, key);
export const read = (code) => api("GET", `/urls/${encodeURIComponent(code)}`);
export const keyFor = async (name, role, sites) => (await api("POST", "/keys", { name, role, sites })).key;

/** Asks the edge for a path, byte for byte, and gives where it leads, or else the status. */
export function visit(path, headers = {}, body = undefined) {
  const options = { path, method: body ? "POST" : "GET", headers: { "user-agent": FIREFOX, ...headers } };
  return new Promise((resolve, reject) => {
    const done = (response) =>
      response.resume().on("end", () => resolve(response.headers.location ?? response.statusCode));
    request(EDGE, options, done).on("error", reject).end(body);
  });
}
