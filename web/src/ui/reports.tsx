// What came of actions, shown over any page. A success passes, and anything else stays until it is dismissed.
import { createContext, type ReactNode } from "react";
import { store } from "../store";
import { Button } from "./basics";
import { Revealed } from "./Revealed";

const toasted = store<{ text: string } | null>(null);
/** By the name of the action. */
const reports = store(new Map<string, ReactNode>());

/** For a result that goes on changing: closes whatever shows it, with a toast. */
export const FinishContext = createContext<(text: string) => void>(toast);

export function toast(text: string) {
  const mine = { text };
  toasted.set(mine);
  setTimeout(() => toasted.get() === mine && toasted.set(null), 5000);
}

/** For an action that has no dialog or page to show its result in, or no longer has. */
export const report = (action: string, result: ReactNode) => reports.set(new Map(reports.get()).set(action, result));

export function dismiss(action: string) {
  if (reports.get().has(action)) reports.set(new Map([...reports.get()].filter(([name]) => name !== action)));
}

export const dismissAll = () => reports.set(new Map());

export function Reports() {
  const note = toasted.use();
  return (
    <div className="toasts">
      {[...reports.use()].map(([action, result]) => (
        <section key={action} className="report" aria-label={action}>
          <div className="row apart">
            <h2>{action}</h2>
            <Button small look="quiet" icon="close" aria-label="Dismiss" onClick={() => dismiss(action)} />
          </div>
          <FinishContext
            value={(text) => {
              dismiss(action);
              toast(text);
            }}
          >
            <Revealed of={result}>{result}</Revealed>
          </FinishContext>
        </section>
      ))}
      <div role="status">{note && <div className="toast">{note.text}</div>}</div>
    </div>
  );
}
