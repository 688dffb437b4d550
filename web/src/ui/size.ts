// The size of an element, as it changes.
import { useLayoutEffect, useRef, useState } from "react";

export function useSize<T extends HTMLElement>() {
  const element = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    // With its scroll bars, or fitting the content to it could make them come and go for ever.
    const measure = () => setSize({ width: target.offsetWidth, height: target.offsetHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(target, { box: "border-box" });
    measure();
    return () => observer.disconnect();
  }, []);
  return [element, size] as const;
}
