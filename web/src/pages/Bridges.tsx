// The routes to and from other brokers, and how each is doing. Without any, it shows nothing.
import type { Schema } from "../api/client";
import { useAll } from "../api/queries";
import { useIsLimited } from "../api/session";
import { Address, Card, Status, Count, type Tone } from "../ui/basics";
import { Table } from "../ui/Table";
import { Ago } from "../ui/Time";

const TONES: Record<Schema["BridgeState"], Tone> = {
  connecting: "blue",
  running: "green",
  blocked: "amber",
  retrying: "red",
  stopped: "grey",
};

export const BridgeStatus = ({ is }: { is: Schema["BridgeState"] }) => <Status is={is} tone={TONES[is]} />;

export function Bridges() {
  const isLimited = useIsLimited();
  const bridges = useAll("/bridges", {}, { enabled: !isLimited, refetchInterval: 3000 }).data ?? [];
  const routes = bridges.flatMap(({ name: bridge, routes }) => routes.map((route) => ({ ...route, bridge })));
  // Only the end that is in Baton has a page.
  const end = (address: string | null, isHere: boolean) =>
    !address ? "the same name" : isHere ? <Address is={address} /> : address;
  return (
    routes.length > 0 && (
      <Card title="Bridges">
        <Table
          rows={routes}
          id={(route) => JSON.stringify([route.bridge, route.name])}
          columns={[
            {
              head: "Bridge",
              cell: (route) => (
                <>
                  {route.bridge}
                  <small>{route.address}</small>
                </>
              ),
            },
            { head: "State", cell: ({ state }) => <BridgeStatus is={state} /> },
            {
              head: "Route",
              kind: "wide",
              cell: ({ direction, from, to, lastError }) => (
                <>
                  {direction === "in" ? "In" : "Out"} from {end(from, direction === "out")} to{" "}
                  {end(to, direction === "in")}
                  {lastError && (
                    <small title={lastError.message}>
                      Last error <Ago at={lastError.at} />: {lastError.message}
                    </small>
                  )}
                </>
              ),
            },
            { head: "Forwarded", kind: "number", cell: ({ counts }) => <Count n={counts.forwarded} /> },
            { head: "Duplicates", kind: "number", cell: ({ counts }) => <Count n={counts.duplicates} /> },
            { head: "Dead letters", kind: "number", cell: ({ counts }) => <Count n={counts.deadLetters} alarming /> },
          ]}
        />
      </Card>
    )
  );
}
