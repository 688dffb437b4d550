// Dialogs, and the buttons that act. Dialogs belong to the shell, so a live update of the page behind them loses nothing that was typed.
import {
  isValidElement,
  useEffect,
  useId,
  useRef,
  type FormEvent,
  type InputHTMLAttributes,
  type ReactElement,
  type ReactNode,
} from "react";
import { keys, operator } from "../api/client";
import { refresh, refreshed } from "../api/queries";
import { useSignedIn } from "../api/session";
import { navigate, usePath } from "../router";
import { store } from "../store";
import { ONCE, useAction } from "./action";
import { Button, classes, ErrorNotice, type ButtonProps } from "./basics";
import { dismiss, FinishContext, report, Reports, toast } from "./reports";
import { Revealed } from "./Revealed";
import { inWordsOf } from "./wording";

const shown = store<ReactNode>(null);

export const closeDialog = () => shown.set(null);

export function Overlays() {
  useEffect(closeDialog, [usePath()]);
  return (
    <>
      {shown.use()}
      <Reports />
    </>
  );
}

/** A button that opens a dialog. */
export const DialogButton = ({ dialog, ...button }: ButtonProps & { dialog: ReactNode }) => (
  <Button {...button} {...ONCE} onClick={() => shown.set(dialog)} />
);

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

interface ActionProps extends ButtonProps {
  /** What a failure is reported under. */
  action: string;
  run: () => Promise<string | undefined>;
}

/** A button for what is harmless enough to need no confirming. */
export function ActionButton({ action, run, ...button }: ActionProps) {
  const tried = useRef<string>(undefined);
  const { start, isPending } = useAction(async () => {
    if (tried.current !== action) keys.beginAction();
    tried.current = action;
    dismiss(action);
    const text = await run().catch((error: Error) => report(action, <ErrorNotice error={error} />));
    if (text) toast(text);
    // It may be a toggle, which must show its new meaning before it can be pressed again.
    await Promise.all([text && pause(400), Promise.race([refreshed(), pause(3000)])]);
  });
  // A toggle that has turned has nothing left to repeat.
  useEffect(() => void (tried.current = undefined), [action]);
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
   * Gives the text of a toast, which closes the dialog, perhaps with a page to go on to. Or it gives a result to show
   * in the dialog, which then cannot be submitted again until something in it is changed.
   */
  run: (field: Fields) => Promise<string | { text: string; href?: string } | ReactElement>;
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
  const name = title.replace(/\?$/, "");
  useEffect(() => keys.beginAction(), []);
  // The dialog may have been closed before the answer comes, and another opened.
  const finish = (text: string, href?: string) => {
    if (form.current) {
      closeDialog();
      if (href) navigate(href);
    }
    toast(text);
  };
  const { start, reset, isPending, isDone, result, error } = useAction(async (field: Fields) => {
    dismiss(name);
    try {
      if (form.current) inWordsOf(form.current, "");
      const outcome = await run(field);
      if (typeof outcome === "string") finish(outcome);
      else if (!isValidElement(outcome)) finish(outcome.text, outcome.href);
      else if (form.current) return outcome;
      else report(name, outcome);
    } catch (failure) {
      if (!(failure instanceof Error)) throw failure;
      if (form.current) failure.message = inWordsOf(form.current, failure.message);
      else report(name, <ErrorNotice error={failure} />);
      throw failure;
    } finally {
      refresh();
    }
  });
  const send = (event: FormEvent<HTMLFormElement>) => {
    const field = fieldsOf(event);
    if (isDone || disabled) return;
    if (recorded && !signedIn) operator.set(field("operator").trim());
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
                <FinishContext value={finish}>{result}</FinishContext>
              </div>
            </Revealed>
          )}
        </div>
        <div className="dialog-foot">
          {isPending && <small className="grows slow">No answer yet. It goes on if you close this.</small>}
          <Button {...ONCE} onClick={closeDialog}>
            {isDone ? "Done" : "Cancel"}
          </Button>
          <Button
            {...ONCE}
            type="submit"
            look={destructive ? "destroy" : "primary"}
            disabled={disabled || isDone}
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
