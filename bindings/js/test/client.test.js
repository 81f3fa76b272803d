import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { read, stream } from "jsondrip";
import { event, patches, serve } from "./support.js";

const DONE = event("done", {});

async function states(pieces) {
  const all = [];
  const body = ReadableStream.from(pieces.map((piece) => Buffer.from(piece)));
  for await (const state of read(new Response(body))) all.push(state);
  return all;
}

const ROWS = [
  patches(["add", "", { rows: [{ n: 1 }, { text: "hé" }] }], ["done", "/rows/0"]),
  patches(["append", "/rows/1/text", "😀"]),
  patches(["done", "/rows/1/text"], ["done", "/rows/1"], ["add", "/rows/2", 3]),
  patches(["done", "/rows"], ["done", ""]),
];

test("states are frozen, and share what has not changed", async () => {
  const [first, second, third, , last] = await states([...ROWS, DONE]);
  assert.deepEqual(first.value, { rows: [{ n: 1 }, { text: "hé" }] });
  assert.deepEqual(last.value, { rows: [{ n: 1 }, { text: "hé😀" }, 3] });
  assert.equal(first.value.rows[0], last.value.rows[0]);
  assert.equal(second.value.rows[1], last.value.rows[1]);
  assert.equal(third.value, last.value);
  assert.ok([last, last.value, last.value.rows, ...last.value.rows].every(Object.isFrozen));
  assert.deepEqual([third.status, last.status], ["writing", "done"]);
});

test("each state says which paths were done at its moment", async () => {
  const paths = ["", "/rows", "/rows/0", "/rows/0/absent", "/rows/1/text", "/rows/2"];
  const done = (await states([...ROWS, DONE])).map(({ isDone }) => paths.filter(isDone));
  assert.deepEqual(done[0], ["/rows/0", "/rows/0/absent"]);
  assert.deepEqual(done[2], paths.slice(2));
  assert.deepEqual(done[3], paths);
});

test("a body may be cut at any byte, and have comments and CRLF", async () => {
  const body = Buffer.from([": hello\n\n", ...ROWS, DONE].join("").replaceAll("\n", "\r\n"));
  const last = (await states([...body].map((byte) => [byte]))).at(-1);
  assert.deepEqual(last.value, { rows: [{ n: 1 }, { text: "hé😀" }, 3] });
});

test("a mend or a retry keeps the identity of what stays equal", async () => {
  const error = { kind: "invalid", problems: [{ kind: "wrong_value", path: "/1/n" }] };
  const [first, reasoned, mending, mended, retrying, again] = await states([
    patches(["add", "", [{ n: 1 }, { n: "x" }, { n: 3 }]], ["done", ""]),
    event("reasoning", "Hm"),
    event("mend", { attempt: 1, error, places: ["/1"] }),
    patches(["replace", "/1/n", 2]),
    event("retry", { attempt: 2, error }),
    patches(["replace", "", [{ n: 1 }, { n: 5 }]], ["done", "/0"]),
    DONE,
  ]);
  assert.equal(reasoned.reasoning, "Hm");
  assert.deepEqual(
    [mending.status, mending.places, mending.problems, retrying.attempt],
    ["mending", ["/1"], error.problems, 3],
  );
  assert.deepEqual(mended.value, [{ n: 1 }, { n: 2 }, { n: 3 }]);
  assert.equal(mended.value[2], first.value[2]);
  assert.equal(again.value[0], first.value[0]);
  assert.deepEqual(["", "/0", "/1"].map(again.isDone), [false, true, false]);
});

test("__proto__ is a key like any other", async () => {
  const json = '{"__proto__":{"admin":true,"__proto__":"ab"},"constructor":{"a/~":1}}';
  const last = (
    await states([
      patches(["add", "", {}], ["add", "/__proto__", {}]),
      patches(["add", "/__proto__/admin", true], ["add", "/__proto__/__proto__", "a"]),
      patches(["append", "/__proto__/__proto__", "b"], ["add", "/constructor", {}]),
      patches(["add", "/constructor/a~1~0", 1]),
      patches(["replace", "", JSON.parse(json)]),
      DONE,
    ])
  ).slice(-3);
  assert.equal(JSON.stringify(last[0].value), json);
  assert.equal(last[0].value, last[2].value);
  assert.equal(last[0].value.admin, undefined);

  const stray = patches(["add", "", {}], ["add", "/__proto__/admin", true]);
  await assert.rejects(states([stray, DONE]), { kind: "malformed" });
  assert.equal({}.admin, undefined);
});

test("a body that just stops is an error, even after a whole value", async () => {
  await assert.rejects(states(ROWS), { name: "StreamError", kind: "network" });
  await assert.rejects(states([...ROWS, DONE.trim()]), { kind: "network" });
});

test("a failure has its kind and its problems", async () => {
  const error = { kind: "invalid", problems: [{ kind: "missing", path: "/a" }] };
  await assert.rejects(states([ROWS[0], event("failed", { error })]), error);
  await assert.rejects(read(new Response(DONE, { status: 502 })).next(), { kind: "http" });
});

test("aborting, or leaving the loop, closes the connection", async (test) => {
  let closed;
  const url = await serve(test, (_, response) => {
    closed = once(response, "close");
    response.write(ROWS[0]);
  });
  for (const open of [(signal) => stream(url, { signal }), (signal) => read(fetch(url), signal)]) {
    const control = new AbortController();
    const aborted = open(control.signal);
    await aborted.next();
    const next = aborted.next();
    control.abort();
    await assert.rejects(next, { name: "AbortError" });
    await closed;
  }
  for await (const state of stream(url)) if (state.value) break;
  await closed;
});

test("the client is under 3 KB gzipped", () => {
  const stdin = { contents: 'export * from "jsondrip"', resolveDir: process.cwd() };
  const built = buildSync({ stdin, bundle: true, minify: true, format: "esm", write: false });
  const { length } = gzipSync(built.outputFiles[0].contents);
  assert.ok(length > 500 && length < 3000, `${length} bytes`);
});
