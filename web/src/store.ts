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

/** A preference of this browser. Where storage is forbidden, it lasts as long as the page. */
export function preference(name: string) {
  const attempt = <T>(step: () => T) => {
    try {
      return step();
    } catch {
      return null;
    }
  };
  const kept = store(attempt(() => localStorage.getItem(`baton.${name}`)) ?? "");
  const set = (value: string) => {
    attempt(() => localStorage.setItem(`baton.${name}`, value));
    kept.set(value);
  };
  return { ...kept, set };
}
