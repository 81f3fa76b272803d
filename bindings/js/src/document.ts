/** Applying patches to an immutable value. */

export interface Patch {
  op: "add" | "replace" | "append" | "done";
  path: string;
  value?: unknown;
}

type Container = Record<string, unknown>;

/** The strings and containers that are still being written, as a tree of their keys. */
type Open = Map<string, Open>;

const isContainer = (value: unknown): value is Container =>
  typeof value == "object" && value !== null;

/** Keys come from the model, so only own properties are read, and `__proto__` is never assigned. */
const get = (parent: unknown, key: string) =>
  isContainer(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;

function set(parent: Container, key: string, value: unknown) {
  if (Object.hasOwn(parent, key)) parent[key] = value;
  else {
    const flags = { writable: true, enumerable: true, configurable: true };
    Object.defineProperty(parent, key, { value, ...flags });
  }
}

/** A JSON Pointer's keys, after the `""` under which the root is kept. */
const keysOf = (path: string) =>
  path.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

/** `next`, frozen, with each part that equals that of `earlier` taken from there. */
function shared(next: unknown, earlier: unknown): unknown {
  if (!isContainer(next)) return next;
  const keys = Object.keys(next);
  let isSame = isContainer(earlier) && Array.isArray(earlier) == Array.isArray(next);
  for (const key of keys) {
    const before = get(earlier, key);
    next[key] = shared(next[key], before);
    isSame &&= next[key] === before;
  }
  isSame &&= Object.keys(earlier as Container).length == keys.length;
  return Object.freeze(isSame ? earlier : next);
}

function mark(parent: Open | undefined, key: string, value: unknown) {
  parent?.delete(key);
  if (!parent || !(isContainer(value) || typeof value == "string")) return;
  const own: Open = new Map();
  parent.set(key, own);
  if (isContainer(value)) for (const inner of Object.keys(value)) mark(own, inner, value[inner]);
}

const copied = (open: Open): Open => new Map([...open].map(([key, inner]) => [key, copied(inner)]));

export class Document {
  #holder: Container = {};
  #open: Open = new Map();
  /** The containers that were copied since the last snapshot, which nobody else has seen. */
  #unseen: Container[] = [];

  apply({ op, path, value }: Patch) {
    const keys = keysOf(path);
    const last = keys.pop()!;
    const open = keys.reduce<Open | undefined>((inner, key) => inner?.get(key), this.#open);
    if (op == "done") return void open?.delete(last);

    const parent = keys.reduce((outer, key) => this.#writable(outer, key), this.#holder);
    const before = get(parent, last);
    if (op == "append") return set(parent, last, (before as string) + (value as string));
    set(parent, last, shared(value, before));
    mark(open, last, value);
  }

  #writable(parent: Container, key: string) {
    const child = get(parent, key);
    if (!isContainer(child)) throw new TypeError("a patch has no place in the value");
    if (!Object.isFrozen(child)) return child;
    const copy = (Array.isArray(child) ? [...(child as unknown[])] : { ...child }) as Container;
    this.#unseen.push(copy);
    set(parent, key, copy);
    return copy;
  }

  snapshot() {
    this.#unseen.splice(0).forEach(Object.freeze);
    const [holder, allOpen] = [{ ...this.#holder }, copied(this.#open)];
    const isDone = (path: string) => {
      let [value, open]: [unknown, Open | undefined] = [holder, allOpen];
      for (const key of keysOf(path)) {
        value = get(value, key);
        open = open.get(key);
        if (!open) return value !== undefined;
      }
      return false;
    };
    return { value: holder[""], isDone };
  }
}
