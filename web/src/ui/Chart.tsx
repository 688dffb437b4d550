// A chart of some figures over time. The legend gives their values under the pointer.
import { useState } from "react";
import { skew } from "../api/client";
import { clock, compact, moment, most } from "../format";
import type { Tone } from "./basics";
import { useSize } from "./size";

export interface Line<P> {
  name: string;
  tone: Tone;
  of: (point: P) => number | null | undefined;
  filled?: boolean;
}

interface Props<P> {
  label: string;
  points: P[];
  lines: Line<P>[];
  format?: (value: number) => string;
  steps?: number[];
  /** The last point is not final, so the line to it is dotted. */
  isFilling?: boolean;
}

interface RateProps<P> extends Pick<Props<P>, "label" | "lines"> {
  series: { points: P[]; stepSeconds: number };
}

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [176, 52, 16, 8, 24];
const DECIMAL = Array.from({ length: 14 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** (power - 2))).flat();
export const WHOLE = DECIMAL.filter((step) => step >= 1);
/** Round lengths of time, in milliseconds. */
export const TIMES = [
  ...WHOLE.slice(0, 13),
  ...[0.5, 1, 2, 5, 10, 20, 60, 120, 360, 720].map((minutes) => minutes * 60_000),
  ...WHOLE.map((days) => days * 86_400_000),
];

export function Chart<P extends { at: string }>(props: Props<P>) {
  const { label, points, lines, format = compact, steps = DECIMAL, isFilling } = props;
  const [box, { width }] = useSize<HTMLDivElement>();
  const [hovered, setHovered] = useState<number | null>(null);
  const peak = most(lines.flatMap((line) => points.map((point) => line.of(point) ?? 0)));
  const step = peak ? (steps.find((one) => one * 4 >= peak) ?? peak) : 1;
  const ticks = Math.max(1, Math.ceil(peak / step));
  const last = Math.max(1, points.length - 1);
  const x = (at: number) => LEFT + (at / last) * (width - LEFT - RIGHT);
  const y = (value: number) => TOP + (1 - value / (ticks * step)) * (HEIGHT - TOP - BOTTOM);
  const path = (line: Line<P>, from = 0, until = points.length) =>
    points
      .slice(from, until)
      .map((point, at, part) => {
        const [value, before] = [line.of(point), part[at - 1]];
        return value == null ? "" : `${before && line.of(before) != null ? "L" : "M"}${x(from + at)} ${y(value)}`;
      })
      .join("");
  // A point between two gaps has no line to show it.
  const dots = (line: Line<P>) =>
    points.map((point, at) => {
      const [before, value, after] = [points[at - 1], point, points[at + 1]].map((one) => one && line.of(one));
      return value != null && before == null && after == null && <circle key={at} cx={x(at)} cy={y(value)} r={2.5} />;
    });
  const isLong = Date.parse(points.at(-1)?.at ?? "") - Date.parse(points[0]?.at ?? "") > 86_400_000 * 1.5;
  const point = hovered === null ? undefined : points[hovered];
  return (
    <div className="chart" ref={box}>
      <div className="legend">
        {lines.map((line) => {
          const value = point && line.of(point);
          return (
            <span key={line.name} className={line.tone}>
              {line.name}
              {value != null && <b>{format(value)}</b>}
            </span>
          );
        })}
        {point && <time>{isLong ? moment(point.at) : clock(point.at)}</time>}
      </div>
      <svg
        height={HEIGHT}
        role="img"
        aria-label={`${label}: at most ${format(peak)}`}
        onPointerLeave={() => setHovered(null)}
        onPointerMove={({ clientX, currentTarget }) => {
          const share = (clientX - currentTarget.getBoundingClientRect().left - LEFT) / (width - LEFT - RIGHT);
          setHovered(Math.round(Math.min(1, Math.max(0, share)) * last));
        }}
      >
        {width > 0 && (
          <>
            {Array.from({ length: ticks + 1 }, (_, tick) => (
              <g key={tick}>
                <path className="rule" d={`M${LEFT} ${y(tick * step)}H${width - RIGHT}`} />
                <text x={LEFT - 8} y={y(tick * step) + 4} textAnchor="end">
                  {tick ? peak > 0 && format(tick * step) : 0}
                </text>
              </g>
            ))}
            {[0, 0.25, 0.5, 0.75, 1].map((share) => {
              const at = points[Math.round(share * last)]?.at;
              return (
                at && (
                  <text
                    key={share}
                    x={x(share * last)}
                    y={HEIGHT - 6}
                    textAnchor={share === 1 ? "end" : share ? "middle" : "start"}
                  >
                    {isLong ? moment(at).slice(5, 10) : clock(at).slice(0, 5)}
                  </text>
                )
              );
            })}
            {lines.toReversed().map(
              (line) =>
                points.some((one) => line.of(one)) && (
                  <g key={line.name} className={line.tone}>
                    {line.filled && <path className="area" d={`${path(line)}V${y(0)}H${LEFT}z`} />}
                    <path className="line" d={path(line, 0, isFilling ? last : points.length)} />
                    {dots(line)}
                    {isFilling && <path className="line" strokeDasharray="1 4" d={path(line, last - 1)} />}
                  </g>
                ),
            )}
            {!peak && (
              <text x={(width + LEFT) / 2} y={HEIGHT / 2 - 8} textAnchor="middle">
                Nothing in this period
              </text>
            )}
            {hovered !== null && <path className="cursor" d={`M${x(hovered)} ${TOP}V${y(0)}`} />}
          </>
        )}
      </svg>
    </div>
  );
}

/** Over less time than this, one message would look like a flood. */
const SHORTEST_SECONDS = 10;

/** Of counts, shown as so many a minute. */
export function RateChart<P extends { at: string }>({ label, series, lines }: RateProps<P>) {
  // The last interval is still filling, so its rate is over the time that has passed of it.
  const current = series.points.at(-1);
  const passed = (Date.now() + skew.use() - Date.parse(current?.at ?? "")) / 1000;
  const seconds = (point: P) =>
    Math.min(series.stepSeconds, point === current ? Math.max(passed, SHORTEST_SECONDS) : Infinity);
  const rates = lines.map((line) => ({ ...line, of: (point: P) => ((line.of(point) ?? 0) * 60) / seconds(point) }));
  return <Chart label={label} points={series.points} lines={rates} isFilling />;
}
