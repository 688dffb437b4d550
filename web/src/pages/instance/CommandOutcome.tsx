// What comes of a command that moves an instance on. It follows the instance until that has failed or come to rest.
import { useQuery } from "@tanstack/react-query";
import { useContext, useEffect } from "react";
import { get, type Schema } from "../../api/client";
import { localName } from "../../format";
import { ErrorNotice, Notice } from "../../ui/basics";
import { FinishContext } from "../../ui/reports";
import { Moment } from "../../ui/Time";
import { PREVIEW_BYTES } from "../../ui/Value";

type Instance = Schema["Instance"];

interface Command {
  /** The start of a sentence, such as "The step was skipped". */
  did: string;
  /** It was given to an instance that had an incident. */
  isRepair?: boolean;
  /** It is meant to end the instance. */
  terminates?: boolean;
}

function failureOf({ status, fault }: Instance, { isRepair, terminates }: Command) {
  if (status === "incident") return isRepair ? "has an incident again" : "has an incident";
  if (status === "faulted" || (status === "terminated" && terminates && fault)) return "has ended with a fault";
  return status === "terminated" && !terminates ? "has been terminated" : undefined;
}

const callOf = ({ waitingFor }: Instance) => waitingFor.flatMap((wait) => (wait.type === "call" ? [wait] : []))[0];

/** It is in a call that could still fail, or goes on at once. */
function isUnderWay(instance: Instance) {
  const { status, waitingFor, updatedAt } = instance;
  const isDue = waitingFor.some((wait) => wait.type === "timer" && Date.parse(wait.due) <= Date.parse(updatedAt));
  return status === "running" && (!!callOf(instance) || isDue || !waitingFor.length);
}

const success = ({ status }: Instance, { did }: Command) => `${did}, and the instance is ${status}`;

/** As a dialog's result: a toast if the command has plainly succeeded. */
export const outcomeOf = (instance: Instance, command: Command) =>
  failureOf(instance, command) || isUnderWay(instance) ? (
    <CommandOutcome first={instance} command={command} />
  ) : (
    success(instance, command)
  );

function CommandOutcome({ first, command }: { first: Instance; command: Command }) {
  const { data: now, error } = useQuery({
    queryKey: ["outcome", first.id, first.updatedAt],
    queryFn: () => get("/instances/{id}", { id: first.id, maxValueBytes: PREVIEW_BYTES }),
    initialData: first,
    enabled: ({ state }) => !!state.data && isUnderWay(state.data),
    refetchInterval: 500,
    gcTime: 0,
  });
  const [failure, call, finish] = [failureOf(now, command), callOf(now), useContext(FinishContext)];
  const toast = !failure && !isUnderWay(now) && success(now, command);
  useEffect(() => void (toast && finish(toast)), [toast, finish]);
  if (failure)
    return (
      <Notice tone="red">
        {command.did}, but the instance {failure}
        {now.fault?.activity && ` at ${now.fault.activity}`}.{" "}
        {now.fault && `${localName(now.fault.name)}: ${now.fault.message}`}
      </Notice>
    );
  return (
    <>
      <ErrorNotice error={error} />
      <Notice tone={call?.retryAt ? "amber" : "blue"}>
        {command.did}.{" "}
        {call?.retryAt ? (
          <>
            The call to {call.target} has failed. Its next attempt is at <Moment at={call.retryAt} />.
          </>
        ) : call ? (
          `Waiting for the answer from ${call.target}.`
        ) : (
          "The instance is at work."
        )}{" "}
        It goes on if you close this.
      </Notice>
    </>
  );
}
