import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { chromium } from "playwright-core";
import { event, patches, serve } from "./support.js";

const script = buildSync({
  entryPoints: [fileURLToPath(new URL("page.js", import.meta.url))],
  bundle: true,
  write: false,
}).outputFiles[0].text;

async function open(test, writeBody) {
  const url = await serve(test, (request, response) => {
    if (request.url == "/list/body") return writeBody(response);
    if (request.url == "/page.js") return response.end(script);
    response.setHeader("content-type", "text/html");
    response.end('<main></main><script src="/page.js"></script>');
  });
  const executablePath = process.env.CHROMIUM ?? `${execSync("command -v chromium")}`.trim();
  const browser = await chromium.launch({ executablePath });
  test.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${url}/list`);
  return page;
}

const START = patches(["add", "", { rows: [] }]);

test("a list of 200 rows does not render a finished row again", async (test) => {
  const page = await open(test, async (response) => {
    response.write(START);
    for (let index = 0; index < 200; index++) {
      const row = `/rows/${index}`;
      response.write(patches(["add", row, { text: "<b>row" }]));
      await sleep(4);
      response.write(patches(["append", `${row}/text`, ` ${index}`], ["done", `${row}/text`]));
      response.write(patches(["add", `${row}/last`, true], ["done", row]));
      await sleep(4);
    }
    const error = { kind: "invalid", problems: [] };
    response.write(patches(["done", ""]) + event("mend", { attempt: 1, error, places: [] }));
    await sleep(300);
    response.end(patches(["replace", "/rows/7/text", "mended"]) + event("done", {}));
  });
  await page.waitForFunction(() => window.finishedRenders.length > 0);
  assert.ok((await page.locator("li").count()) < 200);
  await page.waitForSelector("ol[title=done]");

  const expected = Array(200).fill(1).with(7, 2);
  assert.deepEqual(await page.evaluate(() => window.finishedRenders), expected);
  const texts = await page.locator("li").allTextContents();
  assert.deepEqual([texts[7], texts[199]], ["mended", "<b>row 199"]);
});

test("the hook shows a lost connection, and keeps the value", async (test) => {
  const page = await open(test, (response) => {
    response.end(START + patches(["add", "/rows/0", { text: "kept" }]));
  });
  await page.waitForSelector("ol[title=network]");
  assert.equal(await page.textContent("li"), "kept");
});

test("unmounting closes the connection", { timeout: 30_000 }, async (test) => {
  let closed;
  const page = await open(test, (response) => {
    closed = once(response, "close");
    response.write(START + patches(["add", "/rows/0", { text: "a" }]));
  });
  await page.waitForSelector("li");
  await page.evaluate(() => window.root.unmount());
  await closed;
});
