import { Document, type Patch } from "./document.js";
import { eventDecoder } from "./events.js";

/** A `T` as far as the model has written it. A string may be unfinished. */
export type Live<T> = unknown extends T
  ? unknown
  : T extends readonly (infer Item)[]
    ? readonly Live<Item>[]
    : T extends object
      ? { readonly [Key in keyof T]?: Live<T[Key]> }
      : T extends string
        ? string
        : T;

export interface Problem {
  /** Such as `missing`, `wrong_value` or `check`. */
  readonly kind: string;
  /** A JSON Pointer; empty for the reply as a whole. */
  readonly path: string;
}

interface Moment {
  /** The model's reasoning in this attempt. */
  readonly reasoning: string;
  /** Which reply is being read, from one. */
  readonly attempt: number;
  /** What was wrong with the reply before this one. */
  readonly problems: readonly Problem[];
  /** The JSON Pointers that are being mended or continued. */
  readonly places: readonly string[];
  /** Whether the value at a JSON Pointer is whole, or is absent from a whole one. */
  readonly isDone: (path: string) => boolean;
}

/** One moment of a stream. It is frozen, and shares with the one before all that has not changed. */
export type State<T> = Moment &
  (
    | {
        readonly status: "writing" | "mending" | "continuing";
        readonly value: Live<T> | undefined;
      }
    | { readonly status: "done"; readonly value: T }
  );

interface Failure {
  kind: string;
  problems: readonly Problem[];
}

interface Refusal {
  attempt: number;
  error: Failure;
  places?: string[];
}

/** There is no answer. */
export class StreamError extends Error {
  override name = "StreamError";
  constructor(
    /** The server's kind of error, such as `invalid`; or `http`, `network` or `malformed`. */
    readonly kind: string,
    message: string,
    readonly problems: readonly Problem[] = [],
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

const STATUS_AFTER = { retry: "writing", mend: "mending", continue: "continuing" };

/** Fetches a stream, and gives its states. See {@link read}. */
export async function* stream<T = unknown>(input: RequestInfo | URL, init?: RequestInit) {
  const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  yield* read<T>(fetch(input, init), signal);
}

/**
 * The states of a response's body. The last has the status `done`, and the validated value.
 *
 * It throws a {@link StreamError} if the server has no answer or the body just stops, and the
 * signal's reason once that aborts. Leaving the loop closes the connection.
 */
export async function* read<T = unknown>(
  response: Response | Promise<Response>,
  signal?: AbortSignal,
): AsyncGenerator<State<T>, void> {
  const lost = (cause?: unknown): never => {
    signal?.throwIfAborted();
    throw new StreamError("network", "the stream stopped before its end", [], { cause });
  };
  const { ok, status, body } = await Promise.resolve(response).catch(lost);
  const reader = body?.getReader();
  const close = () => void reader?.cancel().catch(() => {});
  signal?.addEventListener("abort", close);

  const [decode, document] = [eventDecoder(), new Document()];
  const start = { status: "writing", reasoning: "", attempt: 1, problems: [], places: [] };
  let rest: Omit<Moment, "isDone"> & { status: string } = start;
  const state = () => {
    signal?.throwIfAborted();
    return Object.freeze({ ...rest, ...document.snapshot() }) as State<T>;
  };
  const take = (name: string, json: string) => {
    const data: unknown = JSON.parse(json);
    if (name == "patches") for (const patch of data as Patch[]) document.apply(patch);
    else if (name == "reasoning") rest = { ...rest, reasoning: rest.reasoning + (data as string) };
    else if (name == "done") rest = { ...rest, status: name, problems: [], places: [] };
    else if (name == "failed") return (data as Refusal).error;
    else if (Object.hasOwn(STATUS_AFTER, name)) {
      const { attempt, error, places = [] } = data as Refusal;
      const status = STATUS_AFTER[name as keyof typeof STATUS_AFTER];
      // After a network fault, the same attempt is made again.
      const next = attempt + Number(error.kind != "provider" || name != "retry");
      rest = { status, reasoning: "", attempt: next, problems: error.problems, places };
    }
  };

  try {
    if (!ok || !reader) throw new StreamError("http", `the server answered ${status}`);
    for (;;) {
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
        // Events of one kind that arrive together make one state.
        if (events[index + 1]?.[0] != name) yield state();
        if (name == "done") return;
      }
    }
  } finally {
    signal?.removeEventListener("abort", close);
    close();
  }
}
