// Drives the page in headless Chromium for a Python test: one JSON step a line, and after each,
// one line with what the page shows. Start it in a folder whose node_modules holds playwright-core.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { chromium } = createRequire(`${process.cwd()}/`)("playwright-core");
const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});

let page, requests, faults;

const STEPS = {
  async open(url, options) {
    await page?.context().close();
    const context = await browser.newContext({ viewport: { width: 1100, height: 760 }, ...options });
    [page, requests, faults] = [await context.newPage(), [], []];
    context.on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
    await page.goto(url);
  },
  choose: (selector, paths) => page.setInputFiles(selector, paths),
  click: (selector) => page.click(selector),
  select: (selector, label) => page.selectOption(selector, { label }),
  screenshot: (path) => page.screenshot({ path, fullPage: true }),
  // Through the browser's own input, since a scripted event cannot carry folders.
  async drop(files) {
    const session = await page.context().newCDPSession(page);
    const data = { items: [], files, dragOperationsMask: 1 };
    const send = (type) => session.send("Input.dispatchDragEvent", { type, x: 20, y: 20, data });
    // As a person would, let go only once the page shows that it will take them.
    for (let tries = 0; tries < 100 && !(await page.locator(".dragging").count()); tries++) {
      await send("dragEnter");
      await send("dragOver");
      await page.waitForTimeout(50);
    }
    await send("drop");
    await page.locator(".dragging").waitFor({ state: "detached" });
  },
  wait: (selector, count) =>
    page.locator(selector).nth(count - 1).waitFor({ state: "attached", timeout: 120_000 }),
};

function read() {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  return {
    status: document.querySelector("#model-status").textContent,
    bundles: all("option").map((option) => option.textContent),
    columns: all("thead th").map((cell) => cell.textContent),
    rows: all("tbody tr").map((row) => ({
      name: row.querySelector("bdi").textContent,
      facts: row.querySelector("small").textContent,
      scores: all("data", row).map((cell) => Number(cell.value)),
      shown: all("data", row).map((cell) => cell.textContent),
      message: row.querySelector("td:not(.score)")?.textContent ?? null,
    })),
    tags: [...new Set(all("tbody *").map((node) => node.localName))],
  };
}

for await (const line of createInterface({ input: process.stdin })) {
  const [step, ...parameters] = JSON.parse(line);
  const error = await STEPS[step](...parameters).then(() => null, String);
  console.log(JSON.stringify({ ...(await page.evaluate(read)), requests, faults, error }));
}
await browser.close();
