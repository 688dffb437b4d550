// Setting a queue's policy, which also makes a queue before its first message.
import { get, put, type Schema } from "../../api/client";
import { to } from "../../router";
import { Facts } from "../../ui/basics";
import { FormDialog, Input, Select, type Fields } from "../../ui/dialogs";
import { changed, unlessGone, useEdit } from "../../ui/edit";
import { asNew, checkName, taken } from "./names";

type Policy = Schema["Policy"];

function policyOf(field: Fields): Policy {
  const text = (of: string) => field(of).trim() || null;
  const number = (of: string) => (field(of) ? Number(field(of)) : null);
  return {
    order: text("order"),
    ttl: text("ttl"),
    journal: text("journal"),
    rate: number("rate"),
    maxDepth: number("maxDepth"),
    maxDeliveries: number("maxDeliveries"),
    redeliveryDelays: field("redeliveryDelays")
      .split(/[\s,]+/)
      .filter(Boolean),
  };
}

function PolicyFields({ policy }: { policy: Policy }) {
  return (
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
  );
}

export function PolicyFacts({ queue: { policy, deliveryLimit } }: { queue: Schema["Queue"] }) {
  return (
    <Facts
      of={[
        ["Order", policy.order],
        ["Most deliveries", deliveryLimit ?? "No limit"],
        ["Redelivery delays", policy.redeliveryDelays?.join(", ") || "1s, doubling up to 1m"],
        ["Most messages", policy.maxDepth ?? "No limit"],
        ["Time to live", policy.ttl ?? "No limit"],
        ["Messages a second", policy.rate ?? "No limit"],
        ["Journal", policy.journal ?? "None"],
      ]}
    />
  );
}

export function EditPolicy({ queue }: { queue: Schema["Queue"] }) {
  const { name, policy } = queue;
  const save = useEdit(queue, (now) => <PolicyFacts queue={now} />);
  const run = async (field: Fields) => {
    const mine = changed(policy, policyOf(field));
    await save(
      (etag, seen) => put("/queues/{name}", { name }, { ...(seen?.policy ?? policy), ...mine }, etag),
      () => get("/queues/{name}", { name }),
    );
    return "The policy is saved";
  };
  return (
    <FormDialog title={`Policy of ${name}`} submit="Save" run={run}>
      <PolicyFields policy={policy} />
    </FormDialog>
  );
}

export function NewQueue() {
  const run = async (field: Fields) => {
    const name = checkName(field("name"));
    // The server refuses only to replace a policy, and a queue in use may have none.
    if ((await unlessGone(get("/queues/{name}", { name })))?.counts.in) throw taken("queue", name);
    await asNew("queue", name, put("/queues/{name}", { name }, policyOf(field), null));
    return { text: `The queue ${name} is ready`, href: to.queue(name) };
  };
  return (
    <FormDialog title="New queue" submit="Create" run={run}>
      <Input label="Name" name="name" required />
      <PolicyFields policy={{ order: "grouped" }} />
    </FormDialog>
  );
}
