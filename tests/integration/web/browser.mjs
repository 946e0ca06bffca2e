// Drives the page in a headless browser for a Python test: one JSON step a line, and after each,
// one line with what the page shows. Start it in a folder whose node_modules holds puppeteer-core.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const puppeteer = createRequire(`${process.cwd()}/`)("puppeteer-core");
const [kind, executablePath] = process.argv.slice(2);

// Neither browser can look up a name, so both stay on loopback. Both get a fake microphone.
const OPTIONS = {
  chrome: {
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-component-update",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--use-fake-device-for-media-stream",
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
    ],
  },
  firefox: {
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
      "media.navigator.streams.fake": true,
      "media.navigator.permission.disabled": true,
    },
  },
};
const timeout = 120_000;
const browser = await puppeteer.launch({ browser: kind, executablePath, timeout, ...OPTIONS[kind] });

let page, tabs, requests, faults;

async function openTab(context, url) {
  page = await context.newPage();
  tabs.push(page);
  page.setDefaultTimeout(timeout);
  page.on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
  await page.setViewport({ width: 1200, height: 800 });
  await page.goto(url);
}

const STEPS = {
  /** As a new user: with nothing stored. */
  async open(url, downloadPath) {
    await page?.browserContext().close();
    const downloadBehavior = { policy: "allow", downloadPath };
    const context = await browser.createBrowserContext({ downloadBehavior });
    [tabs, requests, faults] = [[], [], []];
    await openTab(context, url);
  },
  /** Go to the tab with this number, which is opened if it is new. */
  async tab(number) {
    await page.evaluate(storageIsWritten);
    if (!tabs[number]) await openTab(page.browserContext(), page.url());
    page = tabs[number];
    await page.bringToFront();
    await page.waitForSelector("#audio");
  },
  offline: (isOffline) => page.setOfflineMode(isOffline),
  theme: (value) => page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]),
  async reload() {
    await page.evaluate(storageIsWritten);
    await page.reload();
    await page.waitForSelector("#audio");
  },
  choose: async (selector, paths) => (await page.waitForSelector(selector)).uploadFile(...paths),
  click: async (selector, count = 1) => (await page.waitForSelector(selector)).click({ count }),
  /** Together. */
  async press(...keys) {
    for (const key of keys) await page.keyboard.down(key);
    for (const key of keys) await page.keyboard.up(key);
  },
  select: (label, selector = "#bundles") =>
    page.$eval(
      selector,
      (select, label) => {
        select.selectedIndex = [...select.options].findIndex(({ text }) => text === label);
        select.dispatchEvent(new Event("change"));
      },
      label,
    ),
  resize: (width, height) => page.setViewport({ width, height }),
  screenshot: (path, fullPage = true) => page.screenshot({ path, fullPage }),
  evaluate: (source) => page.evaluate(source),
  microphone: (allowed) =>
    page.browserContext().setPermission(new URL(page.url()).origin, {
      permission: { name: "microphone" },
      state: allowed ? "granted" : "denied",
    }),
  /** Through Chromium's own input, since a scripted event cannot carry folders. */
  async drop(files) {
    await page.waitForSelector("#audio");
    const session = await page.createCDPSession();
    const data = { items: [], files, dragOperationsMask: 1 };
    const send = (type) => session.send("Input.dispatchDragEvent", { type, x: 20, y: 20, data });
    // As a person would, let go only once the page shows that it will take them.
    for (let tries = 0; tries < 500 && !(await page.$(".dragging")); tries++) {
      await send("dragEnter");
      await send("dragOver");
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    await send("drop");
    await page.waitForSelector("body:not(.dragging)");
  },
  /** Until exactly `count` elements match and hold `text`. */
  async wait(selector, count = 1, text = "") {
    const found = (selector, count, text) =>
      [...document.querySelectorAll(selector)].filter((node) => node.textContent.includes(text))
        .length === count;
    await page.waitForFunction(found, { polling: 100 }, selector, count, text);
  },
};

/** A read waits for the writes that began before it. */
function storageIsWritten() {
  return new Promise((resolve) => {
    indexedDB.open("speechzoo-nisqa").onsuccess = ({ target: { result: database } }) => {
      database.transaction(database.objectStoreNames).oncomplete = () => resolve();
    };
  });
}

async function read() {
  await new Promise((resolve) => requestAnimationFrame(resolve)); // The page draws once a frame.
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const words = (node) => node?.textContent.replace(/\s+/g, " ").trim() ?? null;
  const text = (selector, root = document) => words(root.querySelector(selector));
  return {
    bundles: all("#bundles option").map(words),
    selected: text("#bundles option:checked"),
    facts: text("#model-facts"),
    held: text("#held"),
    notices: all("[role=alert]").map(words),
    progress: text("#progress"),
    removed: text("#removed"),
    focus: document.activeElement.ariaLabel ?? document.activeElement.id,
    footer: text("footer"),
    hint: text("#serve-hint"),
    columns: all("thead .score").map(words),
    rows: all("tbody tr").map((row) => ({
      name: row.querySelector("bdi").textContent,
      label: all(".name :is(bdi, small)", row).map(words).join(" "),
      channel: text("option:checked", row),
      facts: text(".facts", row),
      model: text(".model", row),
      scores: all("data", row).map((cell) => Number(cell.value)),
      shown: all("data", row).map(words),
      message: text(".message", row),
    })),
    tags: [...new Set(all("tbody *").map((node) => node.localName))],
  };
}

for await (const line of createInterface({ input: process.stdin })) {
  const [step, ...parameters] = JSON.parse(line);
  const outcome = await STEPS[step](...parameters).then(
    (value) => ({ value: step === "evaluate" ? value : null, error: null }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify({ ...(await page.evaluate(read)), requests, faults, ...outcome }));
}
await browser.close();
