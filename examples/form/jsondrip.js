// Built from bindings/js by npm run bundle.

// src/document.ts
var isContainer = (value) => typeof value == "object" && value !== null;
var get = (parent, key) => isContainer(parent) && Object.hasOwn(parent, key) ? parent[key] : void 0;
function set(parent, key, value) {
  if (Object.hasOwn(parent, key)) parent[key] = value;
  else {
    const flags = { writable: true, enumerable: true, configurable: true };
    Object.defineProperty(parent, key, { value, ...flags });
  }
}
var keysOf = (path) => path.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
function shared(next, earlier) {
  if (!isContainer(next)) return next;
  const keys = Object.keys(next);
  let isSame = isContainer(earlier) && Array.isArray(earlier) == Array.isArray(next);
  for (const key of keys) {
    const before = get(earlier, key);
    next[key] = shared(next[key], before);
    isSame &&= next[key] === before;
  }
  isSame &&= Object.keys(earlier).length == keys.length;
  return Object.freeze(isSame ? earlier : next);
}
function mark(parent, key, value) {
  parent?.delete(key);
  if (!parent || !(isContainer(value) || typeof value == "string")) return;
  const own = /* @__PURE__ */ new Map();
  parent.set(key, own);
  if (isContainer(value)) for (const inner of Object.keys(value)) mark(own, inner, value[inner]);
}
var copied = (open) => new Map([...open].map(([key, inner]) => [key, copied(inner)]));
var Document = class {
  #holder = {};
  #open = /* @__PURE__ */ new Map();
  /** The containers that were copied since the last snapshot, which nobody else has seen. */
  #unseen = [];
  apply({ op, path, value }) {
    const keys = keysOf(path);
    const last = keys.pop();
    const open = keys.reduce((inner, key) => inner?.get(key), this.#open);
    if (op == "done") return void open?.delete(last);
    const parent = keys.reduce((outer, key) => this.#writable(outer, key), this.#holder);
    const before = get(parent, last);
    if (op == "append") return set(parent, last, before + value);
    set(parent, last, shared(value, before));
    mark(open, last, value);
  }
  #writable(parent, key) {
    const child = get(parent, key);
    if (!isContainer(child)) throw new TypeError("a patch has no place in the value");
    if (!Object.isFrozen(child)) return child;
    const copy = Array.isArray(child) ? [...child] : { ...child };
    this.#unseen.push(copy);
    set(parent, key, copy);
    return copy;
  }
  snapshot() {
    this.#unseen.splice(0).forEach(Object.freeze);
    const [holder, allOpen] = [{ ...this.#holder }, copied(this.#open)];
    const isDone = (path) => {
      let [value, open] = [holder, allOpen];
      for (const key of keysOf(path)) {
        value = get(value, key);
        open = open.get(key);
        if (!open) return value !== void 0;
      }
      return false;
    };
    return { value: holder[""], isDone };
  }
};

// src/events.ts
function eventDecoder() {
  const decoder = new TextDecoder();
  let [rest, name, data] = ["", "", ""];
  return (bytes) => {
    const events = [];
    const lines = decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      else if (line.startsWith("data:")) data += line.slice(5);
      else if (!line.trim()) {
        if (data) events.push([name, data]);
        name = data = "";
      }
    }
    return events;
  };
}

// src/index.ts
var StreamError = class extends Error {
  constructor(kind, message, problems = [], options) {
    super(message, options);
    this.kind = kind;
    this.problems = problems;
  }
  kind;
  problems;
  name = "StreamError";
};
var STATUS_AFTER = { retry: "writing", mend: "mending", continue: "continuing" };
async function* stream(input, init) {
  const signal = init?.signal ?? (input instanceof Request ? input.signal : void 0);
  yield* read(fetch(input, init), signal);
}
async function* read(response, signal) {
  const lost = (cause) => {
    signal?.throwIfAborted();
    throw new StreamError("network", "the stream stopped before its end", [], { cause });
  };
  const { ok, status, body } = await Promise.resolve(response).catch(lost);
  const reader = body?.getReader();
  const close = () => void reader?.cancel().catch(() => {
  });
  signal?.addEventListener("abort", close);
  const [decode, document] = [eventDecoder(), new Document()];
  const start = { status: "writing", reasoning: "", attempt: 1, problems: [], places: [] };
  let rest = start;
  const state = () => {
    signal?.throwIfAborted();
    return Object.freeze({ ...rest, ...document.snapshot() });
  };
  const take = (name, json) => {
    const data = JSON.parse(json);
    if (name == "patches") for (const patch of data) document.apply(patch);
    else if (name == "reasoning") rest = { ...rest, reasoning: rest.reasoning + data };
    else if (name == "done") rest = { ...rest, status: name, problems: [], places: [] };
    else if (name == "failed") return data.error;
    else if (Object.hasOwn(STATUS_AFTER, name)) {
      const { attempt, error, places = [] } = data;
      const status2 = STATUS_AFTER[name];
      const next = attempt + Number(error.kind != "provider" || name != "retry");
      rest = { status: status2, reasoning: "", attempt: next, problems: error.problems, places };
    }
  };
  try {
    if (!ok || !reader) throw new StreamError("http", `the server answered ${status}`);
    for (; ; ) {
      signal?.throwIfAborted();
      const events = decode((await reader.read().catch(lost)).value ?? lost());
      for (const [index, [name, json]] of events.entries()) {
        let failure;
        try {
          failure = take(name, json);
        } catch (cause) {
          throw new StreamError("malformed", "the body is no jsondrip stream", [], { cause });
        }
        if (failure) {
          throw new StreamError(failure.kind, `no answer: ${failure.kind}`, failure.problems);
        }
        if (events[index + 1]?.[0] != name) yield state();
        if (name == "done") return;
      }
    }
  } finally {
    signal?.removeEventListener("abort", close);
    close();
  }
}
export {
  StreamError,
  read,
  stream
};
