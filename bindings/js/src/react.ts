"use client";

import { useCallback, useEffect, useRef, useState } from "react";
import { stream, type State } from "./index.js";

export interface Stream<T> {
  /** The newest state, once there is one. It stays after an error or `stop`. */
  state?: State<T>;
  /** Why there is no answer: as a rule, a `StreamError`. */
  error?: Error;
  isRunning: boolean;
  /** Starts a request, with the arguments of `fetch`, and stops the one before. */
  start: (input: RequestInfo | URL, init?: RequestInit) => void;
  stop: () => void;
}

/** Follows one stream at a time, and closes it when the component goes. */
export function useStream<T = unknown>(): Stream<T> {
  const [shown, show] = useState<Omit<Stream<T>, "start" | "stop">>({ isRunning: false });
  const current = useRef<AbortController>(null);

  const start = useCallback((input: RequestInfo | URL, init?: RequestInit) => {
    current.current?.abort();
    const own = (current.current = new AbortController());
    const signal = init?.signal ? AbortSignal.any([own.signal, init.signal]) : own.signal;
    const end = (error?: Error) => {
      if (current.current == own) show(({ state }) => ({ state, error, isRunning: false }));
    };
    const follow = async () => {
      for await (const state of stream<T>(input, { ...init, signal })) {
        if (!signal.aborted) show({ state, isRunning: true });
      }
      end();
    };
    show({ isRunning: true });
    follow().catch((error: Error) => end(signal.aborted ? undefined : error));
  }, []);

  const stop = useCallback(() => current.current?.abort(), []);
  useEffect(() => stop, [stop]);
  return { ...shown, start, stop };
}
