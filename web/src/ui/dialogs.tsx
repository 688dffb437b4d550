// Dialogs and toasts. They belong to the shell, so a live update of the page behind them loses nothing that was typed.
import {
  useEffect,
  useId,
  useRef,
  useState,
  type FormEvent,
  type InputHTMLAttributes,
  type ReactElement,
  type ReactNode,
} from "react";
import { operator } from "../api/client";
import { refresh, refreshed } from "../api/queries";
import { useSignedIn } from "../api/session";
import { usePath } from "../router";
import { store } from "../store";
import { ONCE, useAction } from "./action";
import { Button, classes, ErrorNotice, type ButtonProps } from "./basics";
import { reveal, Revealed } from "./Revealed";
import { inWordsOf } from "./wording";

const shown = store<ReactNode>(null);
const toasted = store<{ text: string } | null>(null);
/** The failure of an action that has no dialog to show it. It stays until it is dismissed. */
const failed = store<Error | null>(null);

export const closeDialog = () => shown.set(null);

export function toast(text: string) {
  const mine = { text };
  failed.set(null);
  toasted.set(mine);
  setTimeout(() => toasted.get() === mine && toasted.set(null), 5000);
}

export function Overlays() {
  const [path, note, failure] = [usePath(), toasted.use(), failed.use()];
  useEffect(closeDialog, [path]);
  return (
    <>
      {shown.use()}
      <div role="status" className="toasts">
        {note && <div className="toast">{note.text}</div>}
      </div>
      {failure && (
        <div className="toasts failed">
          <Revealed of={failure}>
            <ErrorNotice error={failure} />
          </Revealed>
          <Button small icon="close" aria-label="Dismiss" onClick={() => failed.set(null)} />
        </div>
      )}
    </>
  );
}

/** A button that opens a dialog. */
export const DialogButton = ({ dialog, ...button }: ButtonProps & { dialog: ReactNode }) => (
  <Button {...button} {...ONCE} onClick={() => shown.set(dialog)} />
);

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** A button for what is harmless enough to need no confirming. */
export function ActionButton({ run, ...button }: ButtonProps & { run: () => Promise<string | undefined> }) {
  const { start, forget, isPending, error } = useAction(async () => {
    failed.set(null);
    const text = await run();
    if (!text) return;
    toast(text);
    // It may be a toggle, which must show its new meaning before it can be pressed again.
    await Promise.all([pause(400), Promise.race([refreshed(), pause(3000)])]);
  });
  // A toggle that has turned has nothing left to repeat.
  useEffect(forget, [forget, button.children]);
  useEffect(() => void (error && failed.set(error)), [error]);
  return <Button {...button} {...ONCE} aria-busy={isPending} aria-disabled={isPending} onClick={() => start()} />;
}

export function Dialog({ title, wide, children }: { title: string; wide?: boolean; children: ReactNode }) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    return () => void (opener instanceof HTMLElement && opener.focus());
  }, [dialog]);
  return (
    <dialog ref={dialog} className={classes(wide && "wide")} aria-labelledby={id} onClose={closeDialog}>
      <div className="dialog-head">
        <h2 id={id}>{title}</h2>
        <Button look="quiet" small icon="close" aria-label="Close" onClick={closeDialog} />
      </div>
      {children}
    </dialog>
  );
}

/** The text of a form's field, by name. */
export type Fields = (name: string) => string;

export function fieldsOf(event: FormEvent<HTMLFormElement>): Fields {
  event.preventDefault();
  const data = new FormData(event.currentTarget);
  return (name) => {
    const value = data.get(name);
    return typeof value === "string" ? value : "";
  };
}

/** A failure that needs more than a sentence. */
export class DetailedError extends Error {
  constructor(
    message: string,
    readonly shown: ReactNode,
  ) {
    super(message);
  }
}

interface FormProps {
  title: string;
  submit: string;
  /**
   * Gives the text of a toast, which closes the dialog, or a result to show in it. A dialog that stays open cannot be
   * submitted again until something in it is changed.
   */
  run: (field: Fields) => Promise<string | ReactElement | undefined>;
  destructive?: boolean;
  /** It asks why, as the field `reason`, and who. */
  recorded?: boolean;
  disabled?: boolean;
  wide?: boolean;
  children?: ReactNode;
}

export function FormDialog({ title, submit, run, destructive, recorded, disabled, wide, children }: FormProps) {
  const signedIn = useSignedIn();
  const form = useRef<HTMLFormElement>(null);
  const [submitted, setSubmitted] = useState(submit);
  const { start, reset, isPending, isDone, result, error } = useAction(async (field: Fields) => {
    // It may be cancelled meanwhile, and another opened.
    const mine = shown.get();
    try {
      if (form.current) inWordsOf(form.current, "");
      const outcome = await run(field);
      if (typeof outcome !== "string") {
        if (!form.current) toast(`${title}: done`);
        return outcome;
      }
      if (shown.get() === mine) closeDialog();
      toast(outcome);
    } catch (failure) {
      if (!(failure instanceof Error)) throw failure;
      if (form.current) failure.message = inWordsOf(form.current, failure.message);
      else failed.set(new Error(`${title.replace(/\?$/, "")}: ${failure.message}`));
      throw failure;
    } finally {
      refresh();
    }
  });
  // A form that offers something else by now has a further step.
  const isFinished = isDone && submit === submitted;
  useEffect(() => {
    if (isDone && !result) reveal(form.current?.querySelector<HTMLElement>("[role=status]:not(:empty)"));
  }, [isDone, result]);
  const send = (event: FormEvent<HTMLFormElement>) => {
    const field = fieldsOf(event);
    if (isFinished || disabled) return;
    if (recorded && !signedIn) operator.set(field("operator").trim());
    setSubmitted(submit);
    start(field);
  };
  return (
    <Dialog title={title} wide={wide}>
      <form ref={form} onSubmit={send} onChange={() => isDone && reset()}>
        <div className="dialog-body">
          {children}
          {recorded && (
            <div className="fields reason">
              <Input label="Reason" name="reason" maxLength={500} placeholder="Why, for the record" />
              {!signedIn && <Input label="Your name" name="operator" maxLength={50} defaultValue={operator.get()} />}
            </div>
          )}
          {error && (
            <Revealed of={error}>
              {error instanceof DetailedError ? error.shown : <ErrorNotice error={error} />}
            </Revealed>
          )}
          {result && (
            <Revealed of={result}>
              <div role="status" className="stack">
                {result}
              </div>
            </Revealed>
          )}
        </div>
        <div className="dialog-foot">
          <Button {...ONCE} onClick={closeDialog}>
            {isFinished ? "Done" : "Cancel"}
          </Button>
          <Button
            {...ONCE}
            type="submit"
            look={destructive ? "destroy" : "primary"}
            disabled={disabled || isFinished}
            aria-busy={isPending}
          >
            {submit}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: (id: string) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children(id)}
      {hint && <small>{hint}</small>}
    </div>
  );
}

type Labelled<T> = InputHTMLAttributes<T> & { label: string; hint?: string };

export function Input({ label, hint, ...input }: Labelled<HTMLInputElement>) {
  return (
    <Field label={label} hint={hint}>
      {(id) => <input id={id} autoComplete="off" spellCheck={false} {...input} />}
    </Field>
  );
}

export function TextArea({ label, hint, ...area }: Labelled<HTMLTextAreaElement> & { rows: number }) {
  return (
    <Field label={label} hint={hint}>
      {(id) => <textarea id={id} spellCheck={false} {...area} />}
    </Field>
  );
}

export function Select({
  label,
  hint,
  options,
  ...select
}: Labelled<HTMLSelectElement> & { options: readonly (string | [value: string, text: string])[] }) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return (
    <Field label={label} hint={hint}>
      {(id) => (
        <select id={id} {...select}>
          {pairs.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Check({ label, ...input }: Labelled<HTMLInputElement>) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...input} />
      {label}
    </label>
  );
}
