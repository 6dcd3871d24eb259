// A coffee roaster's links, and a month of visits to them. The node's clock follows the file in CLOCK.

import { renameSync, writeFileSync } from "node:fs";
import { api, comesTo, keyFor, shorten, visit } from "./browser.js";

const { CLOCK } = process.env;
const DAY = 86_400;
const SHOP = "https://shop.example.com";

const LINKS = [
  [
    "spring",
    `${SHOP}/collections/spring-roasts?utm_source=newsletter`,
    "Spring roasts campaign",
    ["newsletter", "spring"],
  ],
  ["app", `${SHOP}/app`, "Get the app", ["product"]],
  ["subscribe", `${SHOP}/subscriptions/monthly`, "Monthly subscription", ["ads"]],
  ["brew-guide", "https://blog.example.com/how-to-brew-pour-over-coffee", "Pour-over guide, on every bag", ["print"]],
  ["podcast", `${SHOP}/offers/podcast-listeners`, "Offer for podcast listeners", ["ads", "audio"]],
  ["jobs", "https://careers.example.com/openings", "Open roles", []],
  ["menu", `${SHOP}/files/cafe-menu.pdf`, "Café menu, on the tables", ["print"]],
  ["survey", "https://forms.example.org/f/customer-survey", null, ["newsletter"]],
  ["wholesale", `${SHOP}/trade/price-list`, "Trade price list", ["partners"]],
];
const OPTIONS = {
  spring: {
    rules: [{ if: { country: ["DE", "AT"], device: ["mobile"] }, long_url: `${SHOP}/de/fruehling` }],
    variants: [
      { long_url: `${SHOP}/collections/spring-roasts`, weight: 60 },
      { long_url: `${SHOP}/pages/spring-story`, weight: 40 },
    ],
  },
  app: { rules: [{ if: { system: ["ios"] }, long_url: "https://apps.example.org/roasters" }] },
};
const BROWSERS = [
  "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1",
  "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
  "Mozilla/5.0 (Linux; Android 14; Pixel 8) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Mobile Safari/537.36",
  "Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:127.0) Gecko/20100101 Firefox/127.0",
  "Mozilla/5.0 (Linux; Android 14; SM-X710) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
];
const REFERRERS = [
  "",
  "mail.example.com",
  "social.example",
  "search.example",
  "video.example",
  "blog.example.com",
  "news.example.org",
];
const COUNTRIES = ["US", "DE", "GB", "NL", "FR", "CA", "JP", "SE", "BR", "AU"];
const MISSED = ["/pricing", "/gift-cards", "/blog/cold-brew", "/sprng", "/contact-us", "/shop/decaf"];

let state = 1;
function random() {
  state = (state * 48_271) % 2_147_483_647;
  return state / 2_147_483_647;
}
const oftenEarly = (list) => list[Math.floor(random() ** 2.2 * list.length)];

function goBack(days) {
  writeFileSync(`${CLOCK}.draft`, `-${Math.round(days * DAY)}\n`);
  renameSync(`${CLOCK}.draft`, CLOCK);
}

function someVisit() {
  const [referrer, luck] = [oftenEarly(REFERRERS), random()];
  return visit(luck < 0.02 ? oftenEarly(MISSED) : `/${oftenEarly(LINKS)[0]}`, {
    "user-agent": luck > 0.87 ? "ExampleBot/1.0 (+https://example.org/bot)" : oftenEarly(BROWSERS),
    "x-forwarded-for": `2001:db8:${Math.floor(random() * 4000)}::1`,
    "cf-ipcountry": oftenEarly(COUNTRIES),
    ...(referrer && { referer: `https://${referrer}/` }),
  });
}

export async function fillWithSample(visitsEachDay) {
  const inDays = (days) => new Date(Date.now() + days * DAY * 1000).toISOString().replace(/:\d\d\..*/, ":00Z");
  const marketing = await keyFor("marketing", "editor");
  await keyFor("reporting", "viewer");
  await keyFor("packaging", "editor", ["brief"]);
  await shorten("winter", `${SHOP}/collections/winter`, { title: "Winter blends", expires_at: inDays(-20) }, marketing);
  await shorten("press-kit", `${SHOP}/press/kit.zip`, { title: "Press kit", password: "embargo", tags: ["partners"] });
  await shorten(
    "summer",
    `${SHOP}/collections/iced`,
    { title: "Iced coffee launch", starts_at: inDays(40) },
    marketing,
  );
  for (const [index, [code, target, title, tags]] of [...LINKS].reverse().entries()) {
    goBack(55 - index * 2);
    await shorten(code, target, { title, tags, ...OPTIONS[code] }, marketing);
  }
  for (let day = 29; day >= 0; day--) {
    goBack(day);
    if (day === 12) await api("PATCH", "/urls/spring", { add_tags: ["ads"], expires_at: inDays(30) }, marketing);
    if (day === 5) await api("PATCH", "/urls/spring", { title: "Spring roasts, second wave" });
    const [weekly, campaign] = [1 + 0.22 * Math.sin((day * 2 * Math.PI) / 7), day <= 12 ? 1.3 * 0.75 ** (12 - day) : 0];
    const count = visitsEachDay * ((1.25 - day / 50) * weekly + campaign + random() * 0.15);
    for (let sent = 0; sent < count; sent += 10) await Promise.all(Array.from({ length: 10 }, someVisit));
  }
  await visit("/survey+", {}, "reason=This+form+asks+for+my+card+number.+Is+it+really+yours%3F");
  await comesTo(async () => (await api("GET", "/stats")).series.length >= 30, true);
}
