// What an operator can do with a queue's messages. Each dialog says which of them it means.
import { get, post, put, remove, type Schema } from "../../api/client";
import { plural } from "../../format";
import { FormDialog, Input, Select, type Fields } from "../../ui/dialogs";
import { bodyOf } from "../../ui/Value";

/** Without either, all. */
export interface Choice {
  ids?: string[];
  selector?: string;
}
interface Props {
  queue: string;
  choice: Choice;
}

const which = ({ ids, selector }: Choice) =>
  ids ? (
    "This message"
  ) : selector ? (
    <>
      Every message that matches <code>{selector}</code>
    </>
  ) : (
    "Every message"
  );
const did =
  (what: string) =>
  ({ count }: Schema["Affected"]) =>
    `${what} ${plural(count, "message")}`;

export async function wholeBody(place: "messages" | "journal", name: string, id: string) {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: { items: Schema["Message"][]; next: string | null } = await get(`/queues/{name}/${place}`, {
      name,
      selector: `JMSMessageID = '${id}'`,
      limit: 1,
      cursor,
    });
    if (page.items[0]) return bodyOf(page.items[0]);
    cursor = page.next;
  }
  throw new Error("The message is no longer there.");
}

export function Resubmit({ queue, choice }: Props) {
  return (
    <FormDialog
      title="Resubmit?"
      submit="Resubmit"
      run={() => post("/queues/{name}/resubmit", { name: queue }, choice).then(did("Resubmitted"))}
    >
      <p>
        {which(choice)} in {queue} goes back to where it died, as it was.
      </p>
    </FormDialog>
  );
}

export function Move({ queue, choice }: Props) {
  return (
    <FormDialog
      title="Move to another queue"
      submit="Move"
      run={(field) => post("/queues/{name}/move", { name: queue }, { ...choice, to: field("to") }).then(did("Moved"))}
    >
      <p>
        {which(choice)} in {queue} moves, unless a consumer has it.
      </p>
      <Input label="To the queue" name="to" required />
    </FormDialog>
  );
}

export function Replay({ queue, choice }: Props) {
  return (
    <FormDialog
      title="Replay from the journal"
      submit="Replay"
      run={(field) =>
        post("/queues/{name}/journal/replay", { name: queue }, { ...choice, to: field("to") }).then(did("Replayed"))
      }
    >
      <p>{which(choice)} in the journal is sent again, as a copy.</p>
      <Input label="To the queue" name="to" required defaultValue={queue} />
    </FormDialog>
  );
}

export function Purge({ queue, selector }: { queue: string; selector?: string }) {
  return (
    <FormDialog
      title={`Purge ${queue}?`}
      submit="Purge"
      destructive
      run={() => remove("/queues/{name}/messages", { name: queue, selector }).then(did("Deleted"))}
    >
      <p>{which({ selector })} is deleted for good, unless a consumer has it.</p>
    </FormDialog>
  );
}

export function DeleteMessage({ queue, id }: { queue: string; id: string }) {
  return (
    <FormDialog
      title="Delete this message?"
      submit="Delete"
      destructive
      run={() => remove("/queues/{name}/messages/{id}", { name: queue, id }).then(did("Deleted"))}
    >
      <p>It is gone from {queue} for good.</p>
    </FormDialog>
  );
}

export function EditPolicy({ queue: { name, policy } }: { queue: Schema["Queue"] }) {
  const run = async (field: Fields) => {
    const [text, number] = [
      (of: string) => field(of).trim() || null,
      (of: string) => (field(of) ? Number(field(of)) : null),
    ];
    await put(
      "/queues/{name}",
      { name },
      {
        ...policy,
        order: text("order"),
        ttl: text("ttl"),
        journal: text("journal"),
        rate: number("rate"),
        maxDepth: number("maxDepth"),
        maxDeliveries: number("maxDeliveries"),
        redeliveryDelays: field("redeliveryDelays")
          .split(/[\s,]+/)
          .filter(Boolean),
      },
    );
    return "The policy is saved";
  };
  return (
    <FormDialog title={`Policy of ${name}`} submit="Save" run={run}>
      <div className="fields">
        <Select
          label="Order"
          name="order"
          defaultValue={policy.order ?? ""}
          options={["concurrent", "grouped", "serial"]}
        />
        <Input
          label="Most deliveries"
          name="maxDeliveries"
          type="number"
          min={1}
          defaultValue={policy.maxDeliveries ?? ""}
        />
        <Input
          label="Redelivery delays"
          name="redeliveryDelays"
          placeholder="1s 1m 1h"
          defaultValue={policy.redeliveryDelays?.join(" ")}
        />
        <Input label="Most messages" name="maxDepth" type="number" min={0} defaultValue={policy.maxDepth ?? ""} />
        <Input label="Time to live" name="ttl" placeholder="1h" defaultValue={policy.ttl ?? ""} />
        <Input label="Messages a second" name="rate" type="number" step="any" defaultValue={policy.rate ?? ""} />
        <Input label="Keep a journal for" name="journal" placeholder="24h" defaultValue={policy.journal ?? ""} />
      </div>
    </FormDialog>
  );
}
