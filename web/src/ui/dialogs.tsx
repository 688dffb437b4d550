// Dialogs and toasts. They belong to the shell, so a live update of the page behind them loses nothing that was typed.
import { useMutation } from "@tanstack/react-query";
import { useEffect, useId, useRef, type FormEvent, type InputHTMLAttributes, type ReactNode } from "react";
import { operator } from "../api/client";
import { refresh } from "../api/queries";
import { useSignedIn } from "../api/session";
import { usePath } from "../router";
import { store } from "../store";
import { Button, classes, Failure, type ButtonProps } from "./basics";

const shown = store<ReactNode>(null);
const toasted = store<{ text: string } | null>(null);

export const closeDialog = () => shown.set(null);

export function toast(text: string) {
  const mine = { text };
  toasted.set(mine);
  setTimeout(() => toasted.get() === mine && toasted.set(null), 5000);
}

export function Overlays() {
  const [path, note] = [usePath(), toasted.use()];
  useEffect(closeDialog, [path]);
  return (
    <>
      {shown.use()}
      <div role="status" className="toasts">
        {note && <div className="toast">{note.text}</div>}
      </div>
    </>
  );
}

/** A button that opens a dialog. */
export const Opens = ({ dialog, ...button }: ButtonProps & { dialog: ReactNode }) => (
  <Button {...button} onClick={() => shown.set(dialog)} />
);

/** A button for what is harmless enough to need no confirming. */
export function Does({ run, ...button }: ButtonProps & { run: () => Promise<string | undefined> }) {
  const { mutate, isPending } = useMutation({
    mutationFn: run,
    onSuccess: (text) => text && toast(text),
    onError: (error) => toast(error.message),
    onSettled: (text) => text && refresh(),
  });
  return <Button {...button} onClick={() => isPending || mutate()} />;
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

interface FormProps {
  title: string;
  submit: string;
  /** Gives the text of a toast to close the dialog, or nothing to keep it open. */
  run: (field: Fields) => Promise<string | undefined>;
  destructive?: boolean;
  /** It asks why, as the field `reason`, and who. */
  recorded?: boolean;
  disabled?: boolean;
  wide?: boolean;
  children?: ReactNode;
}

export function FormDialog({ title, submit, run, destructive, recorded, disabled, wide, children }: FormProps) {
  const signedIn = useSignedIn();
  const { mutate, error, isPending } = useMutation({
    mutationFn: run,
    onMutate: () => ({ dialog: shown.get() }),
    onSuccess: (text, _, submitted) => {
      if (!text) return;
      // It may have been cancelled meanwhile, and another opened.
      if (shown.get() === submitted.dialog) closeDialog();
      toast(text);
    },
    onSettled: refresh,
  });
  const send = (event: FormEvent<HTMLFormElement>) => {
    const field = fieldsOf(event);
    if (recorded && !signedIn) operator.set(field("operator").trim());
    if (!isPending) mutate(field);
  };
  return (
    <Dialog title={title} wide={wide}>
      <form onSubmit={send}>
        <div className="dialog-body">
          {children}
          {recorded && (
            <div className="fields reason">
              <Input label="Reason" name="reason" maxLength={500} placeholder="Why, for the record" />
              {!signedIn && <Input label="Your name" name="operator" maxLength={50} defaultValue={operator.get()} />}
            </div>
          )}
          <Failure error={error} />
        </div>
        <div className="dialog-foot">
          <Button onClick={closeDialog}>Cancel</Button>
          <Button type="submit" look={destructive ? "destroy" : "primary"} disabled={disabled} aria-busy={isPending}>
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
