// How many instances start and end, and how long they take: of one process, or of all.
import { useApi } from "../api/queries";
import { count, duration } from "../format";
import { Card, Loaded, useWindow } from "../ui/basics";
import { Chart, RateChart, TIMES } from "../ui/Chart";

export function Throughput({ process }: { process?: string }) {
  const series = useApi("/statistics/instances", { process, window: useWindow() }, { keep: true });
  const total = series.data?.total;
  return (
    <div className="halves">
      <Card title="Instances a minute" actions={total && <span className="muted">{count(total.started)} started</span>}>
        <Loaded from={series}>
          {(data) => (
            <RateChart
              label="Instances a minute"
              series={data}
              lines={[
                { name: "Started", tone: "blue", of: (point) => point.started, filled: true },
                { name: "Completed", tone: "green", of: (point) => point.completed },
                { name: "Faulted", tone: "violet", of: (point) => point.faulted },
                { name: "Incidents", tone: "red", of: (point) => point.incidents },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Card
        title="Time from start to end"
        actions={
          total?.durationMs && (
            <span className="muted">
              median {duration(total.durationMs.p50)} · p99 {duration(total.durationMs.p99)}
            </span>
          )
        }
      >
        <Loaded from={series}>
          {({ points }) => (
            <Chart
              label="Time from start to end"
              points={points}
              format={duration}
              steps={TIMES}
              lines={[
                { name: "Median", tone: "blue", of: (point) => point.durationMs?.p50 },
                { name: "p95", tone: "violet", of: (point) => point.durationMs?.p95 },
                { name: "p99", tone: "amber", of: (point) => point.durationMs?.p99 },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </div>
  );
}
