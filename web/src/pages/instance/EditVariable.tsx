// Editing an instance's variables. One is shown at a time, and all that were changed are saved together.
import { useQuery } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { get, patch, type Schema } from "../../api/client";
import { pretty, typed } from "../../api/json";
import { useStructure } from "../../api/queries";
import { bytes } from "../../format";
import { ErrorNotice, Notice } from "../../ui/basics";
import { Check, FormDialog, Input, Select, TextArea, type Fields } from "../../ui/dialogs";
import { orConflict, unlessGone } from "../../ui/edit";
import { Value } from "../../ui/Value";

type Instance = Schema["Instance"];
type Variable = Schema["Variable"];

/** A browser takes seconds to lay out more in a text field. */
const EDITABLE = 200_000;
/** Stands for the name of a variable that is not set yet. */
const NEW = "";

interface Draft {
  text: string;
  isJson: boolean;
  /** The variable as it was when the editing began. */
  from?: Variable;
}

const isDocument = (variable?: Variable) =>
  typeof variable?.value === "string" && !variable.contentType.includes("json");

function opening(from?: Variable): Draft & { obstacle?: string } {
  if (!from) return { text: "", isJson: true };
  // The API shows bytes as an object, and saving that would turn them into JSON.
  if (!/json|x-www-form-urlencoded/i.test(from.contentType) && !isDocument(from))
    return { from, text: "", isJson: true, obstacle: "It holds bytes, which cannot be edited." };
  // A text field drops carriage returns, which JSON spells out.
  const isJson = !isDocument(from) || String(from.value).includes("\r");
  const text = isJson ? pretty(from.value) : String(from.value);
  return text.length > EDITABLE
    ? { from, text: "", isJson, obstacle: `At ${bytes(text.length)}, it is too large to edit here.` }
    : { from, text, isJson };
}

function isChanged({ text, isJson, from }: Draft) {
  const before = opening(from);
  return text !== before.text || (!!text && isJson !== before.isJson);
}

/** The variables that the failed expression names, in its order. The fault has only the start of a long one. */
function useVariablesRead({ process, version, fault }: Instance) {
  const node = useStructure(process, version).data?.nodes[fault?.activityId ?? -1];
  const text = `${fault?.message ?? ""} ${node?.summary.replace(/^\$\S+ := /, "") ?? ""}`;
  const others = ["settings", "instance", ...Array.from(text.matchAll(/\bas\s+\$(\w+)/g), (found) => found[1])];
  return Array.from(text.matchAll(/\$(\w+)/g), (found) => found[1] ?? "").filter((name) => !others.includes(name));
}

export function EditVariable({ instance, first }: { instance: Instance; first?: string }) {
  const [id, names] = [instance.id, Object.keys(instance.variables)];
  const variablesRead = useVariablesRead(instance);
  const [chosen, setName] = useState(first);
  const name =
    chosen ?? variablesRead.find((one) => names.includes(one)) ?? (variablesRead.length ? NEW : (names[0] ?? NEW));
  const [newName, setNewName] = useState(variablesRead.find((one) => !names.includes(one)) ?? "");
  const [drafts, setDrafts] = useState(new Map<string, Draft>());
  /** What a conflict has shown of each variable. */
  const seen = useRef(new Map<string, Variable | undefined>());

  const read = (variable: string) => get("/instances/{id}/variables/{variable}", { id, variable });
  const current = useQuery({ queryKey: ["editing", id, name], queryFn: () => read(name), enabled: !!name, gcTime: 0 });
  const draft = drafts.get(name) ?? (name ? current.data && opening(current.data) : opening());
  const obstacle = opening(draft?.from).obstacle;
  const edit = (change: Partial<Draft>) => {
    setName(name);
    if (draft) setDrafts(new Map(drafts).set(name, { ...draft, ...change }));
  };
  const edited = [...drafts].filter(([, one]) => isChanged(one));

  const run = async (field: Fields) => {
    if (!edited.length) throw new Error("No variable has been changed.");
    const changes = edited.map(([key, { text, isJson, from }]) => {
      const variable = key || newName.trim();
      if (!variable) throw new Error("The variable that is not set yet needs a name.");
      if (!key && names.includes(variable)) throw new Error(`${variable} is set already. Choose it in the list.`);
      const etag = (seen.current.has(variable) ? seen.current.get(variable) : from)?.etag;
      return { variable, etag, value: isJson ? typed(`The value of ${variable}`, text) : text };
    });
    const values = Object.fromEntries(changes.map(({ variable, value }) => [variable, value]));
    const etags = changes.flatMap(({ etag }) => etag ?? []).join(", ") || null;
    await orConflict(patch("/instances/{id}/variables", { id, reason: field("reason") }, values, etags), () =>
      Promise.all(
        changes.map(async ({ variable, etag }) => {
          const now = await unlessGone(read(variable));
          seen.current.set(variable, now);
          return (
            now?.etag !== etag && (
              <div key={variable}>
                <h3>{variable}</h3>
                {now ? <Value value={now.value} /> : <p>It is not set.</p>}
              </div>
            )
          );
        }),
      ),
    );
    return `${Object.keys(values).join(", ")} ${changes.length > 1 ? "are" : "is"} set`;
  };
  return (
    <FormDialog title="Edit variables" submit="Save" run={run} disabled={!draft && !edited.length} recorded wide>
      <Select
        label="Variable"
        value={name}
        options={[...names, [NEW, "One that is not set yet"]]}
        onChange={(event) => setName(event.target.value)}
        hint={edited.length ? `Changed: ${edited.map(([key]) => key || newName).join(", ")}` : undefined}
      />
      {name === NEW && <Input label="Name" value={newName} onChange={(event) => setNewName(event.target.value)} />}
      <ErrorNotice error={current.error} />
      {obstacle && <Notice tone="amber">{obstacle} What you enter takes its place.</Notice>}
      {draft && (
        <TextArea
          key={name}
          label="Value"
          rows={12}
          value={draft.text}
          onChange={(event) => edit({ text: event.target.value })}
          hint={draft.isJson ? "As JSON" : "As text. It keeps its content type, if it fits that."}
        />
      )}
      {draft && isDocument(draft.from) && (
        <Check
          label="Read it as JSON"
          checked={draft.isJson}
          onChange={({ target }) => edit({ isJson: target.checked })}
        />
      )}
    </FormDialog>
  );
}
