// Messages that nothing took, and whose key comes close to one of this instance's.
import type { Schema } from "../../api/client";
import { useApi } from "../../api/queries";
import { plural } from "../../format";
import { Link, to } from "../../router";
import { ErrorNotice } from "../../ui/basics";
import { DialogButton } from "../../ui/dialogs";
import { Icon } from "../../ui/Icon";
import { ServerText } from "../../ui/ServerText";
import { Ago } from "../../ui/Time";
import { bodyOf, oneLine, PREVIEW_BYTES } from "../../ui/Value";
import { comesIn, Deliver } from "./Deliver";

const SHOWN = 5;
const LIKELIEST_FIRST = ["live", "spelling", "typo", "part", "elsewhere"];
const rank = (one: Schema["UnmatchedMessage"]) => LIKELIEST_FIRST.indexOf(one.nearMisses[0]?.kind ?? "");

export function NearMisses({ instance: { id, process, status, waitingFor } }: { instance: Schema["Instance"] }) {
  const query = { instance: id, limit: 100, maxValueBytes: PREVIEW_BYTES };
  const held = useApi("/unmatched", { ...query, state: "held" });
  const dead = useApi("/unmatched", { ...query, state: "dead" });
  const isAwaited = ({ address }: Schema["UnmatchedMessage"]) =>
    waitingFor.some((wait) => wait.type === "message" && comesIn(address, process, wait.source));
  const all = [...(held.data?.items ?? []), ...(dead.data?.items ?? [])]
    // Other orders' messages are often one digit away, so a typo counts only where the instance is listening.
    .filter((one) => isAwaited(one) || one.nearMisses[0]?.kind !== "typo")
    .sort((one, other) => rank(one) - rank(other));
  const error = held.error ?? dead.error;
  return (
    <>
      {all.slice(0, SHOWN).map((one) => (
        <li key={`${one.state} ${one.number}`} className="near-miss amber">
          <Icon name="alert" />
          <div>
            <Link href={to.unmatched({ state: one.state, key: one.message.id, for: id })}>
              {one.state === "held" ? "A held message" : "A dead letter"}
            </Link>{" "}
            may have been meant for it:{" "}
            <span className="exact">
              <ServerText text={one.nearMisses[0]?.explanation ?? ""} />
            </span>
            <br />
            <small>
              <Ago at={one.message.timestamp} /> · <code>{oneLine(bodyOf(one.message), one.truncated)}</code>
            </small>
          </div>
          {status === "running" && isAwaited(one) && (
            <DialogButton small needs="operate" dialog={<Deliver message={one} instance={id} />}>
              Deliver
            </DialogButton>
          )}
        </li>
      ))}
      {all.length > SHOWN && (
        <li>
          <Icon name="plus" />
          <Link href={to.unmatched({ state: all[SHOWN]?.state, instance: id })}>
            {plural(all.length - SHOWN, "more message")} with a key like its own
          </Link>
        </li>
      )}
      {error && (
        <li>
          <ErrorNotice error={error} />
        </li>
      )}
    </>
  );
}
