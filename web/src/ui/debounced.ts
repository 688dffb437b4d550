// A value once it has stopped changing, so that typing does not send a request for each key.
import { useEffect, useState } from "react";

export function useDebounced<T>(value: T) {
  const [debounced, setDebounced] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(value), 150);
    return () => clearTimeout(timer);
  }, [value]);
  return debounced;
}
