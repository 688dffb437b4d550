// The chosen event of a history. The address has its id, which still holds when earlier events have been trimmed.
import { useEffect, useMemo, useState } from "react";
import { useParams } from "../../router";
import type { Event } from "./history";

/** Browsers refuse to change the address as often as a slider moves. */
const DEBOUNCE_MS = 150;

/** Its number, from 1. Null follows the instance as it goes on. */
export function usePosition(events: Event[]) {
  const [params, change] = useParams();
  const [moved, setMoved] = useState<{ to: number | null }>();
  const stored = useMemo(() => events.findIndex(({ id }) => id === params.event) + 1 || null, [events, params.event]);
  useEffect(() => {
    if (!moved) return;
    const timer = setTimeout(() => {
      change({ event: moved.to && events[moved.to - 1]?.id }, true);
      setMoved(undefined);
    }, DEBOUNCE_MS);
    return () => clearTimeout(timer);
  });
  return [moved ? moved.to : stored, (to: number | null) => setMoved({ to })] as const;
}
