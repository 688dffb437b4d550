// What comes of one retry. It follows the calls that the retry set off, and ends its dialog once they have succeeded.
import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { get, type Schema } from "../../api/client";
import { localName } from "../../format";
import { ErrorNotice, Notice } from "../../ui/basics";
import { closeDialog, toast } from "../../ui/dialogs";
import { Moment } from "../../ui/Time";
import { PREVIEW_BYTES } from "../../ui/Value";

type Instance = Schema["Instance"];

const FAILED: Partial<Record<string, string>> = {
  incident: "The retry failed, and the instance has an incident again",
  faulted: "It was retried, and has ended with a fault",
  terminated: "It was retried, and has been terminated",
};

const callOf = ({ waitingFor }: Instance) => waitingFor.flatMap((wait) => (wait.type === "call" ? [wait] : []))[0];

/** It has not failed, and is in no call that still could. */
export const isPast = (instance: Instance) => !FAILED[instance.status] && !callOf(instance);

export function RetryOutcome({ first }: { first: Instance }) {
  const { data: now, error } = useQuery({
    queryKey: ["retried", first.id, first.updatedAt],
    queryFn: () => get("/instances/{id}", { id: first.id, maxValueBytes: PREVIEW_BYTES }),
    initialData: first,
    enabled: ({ state }) => !FAILED[state.data?.status ?? ""],
    refetchInterval: 500,
    gcTime: 0,
  });
  const [hasSucceeded, failure, call] = [isPast(now), FAILED[now.status], callOf(now)];
  useEffect(() => {
    if (!hasSucceeded) return;
    closeDialog();
    toast(`The retry succeeded, and the instance is ${now.status}`);
  }, [hasSucceeded, now.status]);
  if (failure)
    return (
      <Notice tone="red">
        {failure}
        {now.fault?.activity && ` at ${now.fault.activity}`}.{" "}
        {now.fault && `${localName(now.fault.name)}: ${now.fault.message}`}
      </Notice>
    );
  return (
    <>
      <ErrorNotice error={error} />
      {call && (
        <Notice tone={call.retryAt ? "amber" : "blue"}>
          {call.retryAt ? (
            <>
              The call to {call.target} has failed again. Its next attempt is at <Moment at={call.retryAt} />.
            </>
          ) : (
            `Waiting for the answer from ${call.target}.`
          )}{" "}
          It goes on if you close this.
        </Notice>
      )}
    </>
  );
}
