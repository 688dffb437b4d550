// What an action came to. It comes into view and takes the focus, so that neither eye nor screen reader misses it.
import { useEffect, useRef, type ReactNode } from "react";

function reveal(element: HTMLElement | null) {
  if (!element) return;
  element.tabIndex = -1;
  element.classList.add("revealed");
  element.focus({ preventScroll: true });
  // Of something long, it is the start that says what happened.
  element.scrollIntoView({ block: element.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

/** Reveals its children when it appears, and whenever `of` is another. */
export function Revealed({ of, children }: { of?: unknown; children: ReactNode }) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => reveal(box.current), [of]);
  return (
    <div ref={box} className="stack">
      {children}
    </div>
  );
}
