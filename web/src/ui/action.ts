// Running what an operator asked for: once, however they click.
import { useRef, useState } from "react";

/** Spread on a button, it makes a double click count as one, even if the first has put something else in its place. */
export const ONCE = { "data-once": true };

let isOnce = false;
for (const type of ["mousedown", "click"] as const)
  addEventListener(
    type,
    (event) => {
      if (event.detail <= 1) isOnce = event.target instanceof Element && !!event.target.closest("[data-once]");
      else if (isOnce) {
        event.preventDefault();
        event.stopPropagation();
      }
    },
    { capture: true },
  );

interface State<T> {
  isPending: boolean;
  /** It has succeeded, with `result`. */
  isDone: boolean;
  result?: T;
  error: Error | null;
}

const IDLE = { isPending: false, isDone: false, error: null };

/** `start` does nothing while the action is under way. */
export function useAction<A extends unknown[], T>(run: (...given: A) => Promise<T>) {
  const [state, setState] = useState<State<T>>(IDLE);
  // State would tell a second click only after the page has been drawn again.
  const isRunning = useRef(false);
  const start = (...given: A) => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ ...IDLE, isPending: true });
    void run(...given)
      .then(
        (result) => setState({ ...IDLE, isDone: true, result }),
        (error: unknown) => setState({ ...IDLE, error: error instanceof Error ? error : new Error(String(error)) }),
      )
      .finally(() => (isRunning.current = false));
  };
  return { ...state, start, reset: () => void (isRunning.current || setState(IDLE)) };
}
