// State that lives outside any component: the address, the open dialog, the clock.
import { useSyncExternalStore } from "react";

export function store<T>(value: T) {
  const listeners = new Set<() => void>();
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  };
  return {
    get: () => value,
    set: (next: T) => {
      value = next;
      listeners.forEach((listener) => listener());
    },
    use: function useValue() {
      return useSyncExternalStore(subscribe, () => value);
    },
  };
}

/** Text that this browser keeps, or with `sessionStorage` this tab. Where that is forbidden, it lasts as the page does. */
export function stored(name: string, where: "localStorage" | "sessionStorage" = "localStorage") {
  const attempt = <T>(step: () => T) => {
    try {
      return step();
    } catch {
      return null;
    }
  };
  const kept = store(attempt(() => window[where].getItem(`baton.${name}`)) ?? "");
  const set = (value: string) => {
    attempt(() => window[where].setItem(`baton.${name}`, value));
    kept.set(value);
  };
  return { ...kept, set };
}
