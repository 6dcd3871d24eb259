// Makes the dashboard quicker. Every page works without it.

const TYPING_PAUSE_MS = 120;
const COPIED_FOR_MS = 1500;
const A_YEAR = 365 * 24 * 3600;

/**
 * Handles an event on any element that fits the selector, now or later.
 * @template {keyof DocumentEventMap} Name
 * @param {Name} name
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Name]) => void} handle
 */
function on(name, selector, handle) {
  document.addEventListener(name, (event) => {
    const element = event.target instanceof Element ? event.target.closest(selector) : null;
    if (element instanceof HTMLElement) handle(element, event);
  });
}

/**
 * The server reads these, so that pages arrive in the right theme and time zone.
 * @param {"zone" | "theme"} name
 * @param {string} value
 */
function remember(name, value) {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS.
  document.cookie = `waypost_admin_${name}=${encodeURIComponent(value)}; path=/; max-age=${A_YEAR}; samesite=lax`;
}

/** @param {string} text For screen readers. */
function announce(text) {
  document.getElementById("announcer")?.replaceChildren(text);
}

remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);

on("click", "[data-switch-theme]", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  remember("theme", root.dataset.theme);
});

const regions = new Intl.DisplayNames("en", { type: "region" });
for (const country of document.querySelectorAll("[data-country]")) {
  const code = country.textContent ?? "";
  if (/^[A-Z]{2}$/.test(code)) country.textContent = regions.of(code) ?? code;
}

// Copying, pasting and keys

on("click", "[data-copy]", async (button) => {
  const text = button.dataset.copy ?? "";
  // Browsers keep the clipboard from pages on plain HTTP.
  if (!isSecureContext) return void prompt("Copy this:", text);
  await navigator.clipboard.writeText(text);
  /** @type {(icon: string, label: string) => void} */
  const show = (icon, label) => {
    button.querySelector("use")?.setAttribute("href", icon);
    button.querySelector("span")?.replaceChildren(label);
  };
  show("#i-check", "Copied");
  announce("Copied");
  setTimeout(show, COPIED_FOR_MS, "#i-copy", "Copy");
});

/** @param {Event} event */
const isTyping = (event) =>
  event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");

document.addEventListener("paste", (event) => {
  const field = document.querySelector(".composer #long_url");
  if (isTyping(event) || !(field instanceof HTMLInputElement)) return;
  event.preventDefault();
  field.value = event.clipboardData?.getData("text") ?? "";
  field.focus();
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("q");
  if (event.key === "/" && search && !isTyping(event)) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape") {
    const menu = document.querySelector(".menu[open]");
    menu?.removeAttribute("open");
    menu?.querySelector("summary")?.focus();
  }
});

on("click", "body", (_, event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!event.composedPath().includes(menu)) menu.removeAttribute("open");
  }
});

// A second press, while the first is on its way, would make a second link.
on("submit", ".composer", (form, event) => {
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelector(".composer")?.removeAttribute("aria-busy"));

// Forms that show their results as you type

let refreshing = new AbortController();

/**
 * @param {HTMLFormElement} form
 * @param {AbortSignal} signal
 */
async function refresh(form, signal) {
  const url = new URL(form.action);
  for (const [name, value] of new FormData(form)) if (value) url.searchParams.append(name, String(value));
  const response = await fetch(url, { signal });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const results = fresh.getElementById("results");
  // The sign-in has ended, or there is a refusal to show.
  if (!results) return location.assign(url);
  document.getElementById("results")?.replaceWith(results);
  history.replaceState(null, "", url);
  announce(results.dataset.summary ?? results.querySelector("[data-summary]")?.textContent ?? "");
}

on("input", "[data-live]", (form) => {
  if (!(form instanceof HTMLFormElement)) return;
  refreshing.abort();
  refreshing = new AbortController();
  const { signal } = refreshing;
  setTimeout(() => refresh(form, signal).catch(() => signal.aborted || form.submit()), TYPING_PAUSE_MS);
});

// Importing, without having to choose the file again after its preview

on("submit", "[data-upload]", (form, event) => {
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const fields = new FormData(form, event.submitter);
  const [request, uploaded] = [new XMLHttpRequest(), document.createElement("progress")];
  const show = (/** @type {(Node | string)[]} */ ...nodes) =>
    document.getElementById("outcome")?.replaceChildren(...nodes);
  const showAnswer = () => {
    const answer = new DOMParser().parseFromString(request.responseText, "text/html");
    show(...(answer.getElementById("outcome") ?? answer.querySelector("main") ?? answer.body).children);
  };
  uploaded.ariaLabel = "Uploading";
  show(uploaded);
  request.upload.onprogress = ({ loaded, total }) => Object.assign(uploaded, { max: total, value: loaded });
  request.onprogress = showAnswer;
  request.onload = () => (request.responseURL === form.action ? showAnswer() : location.reload());
  request.onerror = () => show("The upload was cut off. If the file has changed, choose it again. Then try once more.");
  request.onloadend = () => {
    form.ariaBusy = null;
    announce(document.querySelector("#outcome :is(h1, h2, [role=alert])")?.textContent ?? "");
  };
  request.open("POST", form.action);
  request.send(fields);
});

// What was previewed is not what would now be imported.
on("change", "[data-upload]", (form) => form.ariaBusy || document.getElementById("outcome")?.replaceChildren());

// Selecting links

on("change", ".list", (list, event) => {
  const all = /** @type {HTMLInputElement} */ (list.querySelector("[data-select-all]"));
  const boxes = [.../** @type {NodeListOf<HTMLInputElement>} */ (list.querySelectorAll("[name=code]"))];
  if (event.target === all) for (const box of boxes) box.checked = all.checked;
  const count = boxes.filter((box) => box.checked).length;
  all.checked = count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  list.querySelector("[data-selected]")?.replaceChildren(count ? `${count} selected` : "Select all");
});

// Rules, variants and other folded fields

// The browser can point at a faulty field only if it is in sight.
document.addEventListener(
  "invalid",
  () => {
    for (const fold of document.querySelectorAll("details:has(input:invalid)")) fold.setAttribute("open", "");
  },
  { capture: true },
);

// The blank row after the filled ones is for those who cannot add one.
for (const list of document.querySelectorAll("[data-rows]")) {
  if (list.querySelector('input:not([value=""])')) list.querySelector("fieldset:last-of-type")?.remove();
}

on("click", "[data-row]", (button) => {
  const list = /** @type {HTMLElement} */ (button.closest("[data-rows]"));
  const rows = [...list.querySelectorAll("fieldset")];
  const row = button.closest("fieldset") ?? rows[rows.length - 1];
  if (button.dataset.row === "raise") {
    rows[rows.indexOf(row) - 1]?.before(row);
    button.focus();
  } else if (button.dataset.row === "remove" && rows.length > 1) {
    row.remove();
    /** @type {HTMLElement} */ (list.querySelector("[data-row=add]")).focus();
  } else {
    const blank = /** @type {HTMLElement} */ (row.cloneNode(true));
    for (const input of blank.querySelectorAll("input")) input.value = "";
    if (button.dataset.row === "add") row.after(blank);
    else row.replaceWith(blank);
    blank.querySelector("input")?.focus();
  }
  for (const [index, position] of list.querySelectorAll("[data-position]").entries()) {
    position.textContent = String(index + 1);
  }
});

// The chart's numbers under the pointer

on("pointermove", "[data-chart]", (chart, event) => {
  const rows = chart.parentElement?.querySelectorAll("tbody tr") ?? [];
  const cursor = /** @type {HTMLElement} */ (chart.querySelector(".cursor"));
  const { left, width } = chart.getBoundingClientRect();
  const across = Math.min(Math.max((event.clientX - left) / width, 0), 1);
  const index = Math.round(across * (rows.length - 1));
  const [period, people, bots] = [...rows[index].children].map((cell) => cell.textContent);
  cursor.firstElementChild?.replaceChildren(`${period}\nPeople: ${people}\nBots: ${bots}`);
  cursor.style.left = `${rows.length > 1 ? (index * 100) / (rows.length - 1) : 50}%`;
  cursor.classList.toggle("flipped", across > 0.5);
  cursor.hidden = false;
});
