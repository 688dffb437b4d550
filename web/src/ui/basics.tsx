// The small parts that every page is made of.
import { useEffect, useId, useState, type ButtonHTMLAttributes, type ReactNode } from "react";
import { useRefusal, type Right } from "../api/session";
import type { Schema } from "../api/client";
import { clip, count, shortId } from "../format";
import { Link, to, useParams, withQuery } from "../router";
import { Icon, type IconName } from "./Icon";

export interface ButtonProps extends ButtonHTMLAttributes<HTMLButtonElement> {
  look?: "primary" | "danger" | "destroy" | "quiet";
  small?: boolean;
  icon?: IconName;
  /** It is disabled for a role that lacks this right. */
  needs?: Right;
}

export function Button({ look, small, icon, needs, children, ...rest }: ButtonProps) {
  const refusal = useRefusal(needs);
  const className = classes("button", look, small && "small", !children && "square");
  return (
    <button
      type="button"
      {...rest}
      className={className}
      disabled={rest.disabled || !!refusal}
      title={refusal ?? rest.title ?? rest["aria-label"]}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export const classes = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(" ");

export type Tone = "blue" | "green" | "amber" | "red" | "violet" | "grey";
const TONES: Partial<Record<string, Tone>> = {
  running: "blue",
  leased: "blue",
  incident: "red",
  dead: "red",
  error: "red",
  completed: "green",
  ready: "green",
  active: "green",
  connected: "green",
  suspended: "amber",
  held: "amber",
  paused: "amber",
  delayed: "amber",
  warning: "amber",
  expired: "amber",
  faulted: "violet",
};

export function Status({ is, tone }: { is: string; tone?: Tone }) {
  return <span className={`status ${tone ?? TONES[is] ?? "grey"}`}>{is}</span>;
}

interface PageProps {
  title: string;
  parent?: [label: string, href: string];
  badge?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, badge, about, actions, children }: PageProps) {
  useEffect(() => void (document.title = `${title} · Baton`), [title]);
  return (
    <>
      <div className="page-head">
        <div className="page-title">
          <div className="row">
            {parent && (
              <Link className="crumb" href={parent[1]}>
                {parent[0]}
                <Icon name="right" />
              </Link>
            )}
            <h1>{clip(title, 200)}</h1>
            {badge}
          </div>
          {about && <div className="about">{about}</div>}
        </div>
        <div className="row">{actions}</div>
      </div>
      {children}
    </>
  );
}

interface CardProps {
  title?: string;
  actions?: ReactNode;
  padded?: boolean;
  className?: string;
  children: ReactNode;
}

export function Card({ title, actions, padded, className, children }: CardProps) {
  const id = useId();
  return (
    <section className={classes("card", className)} aria-labelledby={title && id}>
      {title && (
        <div className="card-head">
          <h2 id={id}>{title}</h2>
          <div className="row">{actions}</div>
        </div>
      )}
      {padded ? <div className="card-body">{children}</div> : children}
    </section>
  );
}

export function Empty({ title, command, children }: { title: string; command?: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {command && (
        <div className="command">
          <code>{command}</code>
          <Copy text={command} what="the command" />
        </div>
      )}
    </div>
  );
}

export const API = `${location.origin}/api/v1`;
export const DEMO = `baton demo --url ${location.origin}`;

export function Copy({ text, what }: { text: string; what: string }) {
  const [copied, setCopied] = useState(false);
  // Browsers give the clipboard only to HTTPS and to this machine.
  if (!isSecureContext) return null;
  const copy = () =>
    void navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      () => setCopied(false),
    );
  return (
    <Button
      look="quiet"
      small
      icon={copied ? "check" : "copy"}
      aria-label={`Copy ${what}`}
      onClick={copy}
      onBlur={() => setCopied(false)}
    />
  );
}

export function Notice({ tone, isAlert, children }: { tone: Tone; isAlert?: boolean; children: ReactNode }) {
  return (
    <div className={`notice ${tone}`} role={isAlert || tone === "red" ? "alert" : undefined}>
      <Icon name={tone === "green" ? "check" : tone === "red" || tone === "amber" ? "alert" : "dot"} />
      <div>{children}</div>
    </div>
  );
}

export const ErrorNotice = ({ error }: { error: Error | null }) =>
  error && <Notice tone="red">{error.message.replace(/^./, (first) => first.toUpperCase())}</Notice>;

export interface Reading<T> {
  data: T | undefined;
  error: Error | null;
}

/** What was read last stays in view while the server cannot be reached. */
export function Loaded<T>({ from, children }: { from: Reading<T>; children: (data: T) => ReactNode }) {
  return (
    <>
      <ErrorNotice error={from.error} />
      {from.data !== undefined
        ? children(from.data)
        : !from.error && (
            <div className="loading" role="status">
              Loading…
            </div>
          )}
    </>
  );
}

/** Pairs of a name and a value. Those without a value are left out. */
export function Facts({ of }: { of: [string, ReactNode][] }) {
  const given = of.filter(([, value]) => value != null && value !== false && value !== "");
  return (
    <dl className="facts">
      {given.map(([name, value], at) => (
        <div key={at}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The choice among `options` that the query's parameter `name` makes. The first is the default. */
export function useChoice<T extends string>(name: string, options: Record<T, ReactNode>) {
  const [params] = useParams();
  const all = Object.keys(options) as [T, ...T[]];
  return all.find((option) => option === params[name]) ?? all[0];
}

interface TabsProps {
  name: string;
  label: string;
  options: Record<string, ReactNode>;
  compact?: boolean;
}

export function Tabs({ name, label, options, compact }: TabsProps) {
  const [params] = useParams();
  const chosen = useChoice(name, options);
  return (
    <nav className={compact ? "segments" : "tabs"} aria-label={label}>
      {Object.entries(options).map(([value, text], at) => (
        <Link
          key={value}
          href={withQuery(location.pathname, { ...params, [name]: at ? value : null })}
          aria-current={value === chosen || undefined}
        >
          {text}
        </Link>
      ))}
    </nav>
  );
}

const WINDOWS = { "1h": "1 hour", "10m": "10 min", "24h": "24 hours", "7d": "7 days", "30d": "30 days" };
export const useWindow = () => useChoice("window", WINDOWS);

export function WindowChoice() {
  const [, change] = useParams();
  return (
    <select aria-label="Period" value={useWindow()} onChange={(event) => change({ window: event.target.value })}>
      {(["10m", "1h", "24h", "7d", "30d"] as const).map((span) => (
        <option key={span} value={span}>
          Last {WINDOWS[span].replace(/^1 /, "")}
        </option>
      ))}
    </select>
  );
}

interface FigureProps {
  label: string;
  value: number | string;
  href?: string;
  tone?: Tone;
  note?: string;
}

/** A headline number, which takes its tone only if it is not zero. */
export function Figure({ label, value, href, tone, note }: FigureProps) {
  const className = classes("figure", value !== 0 && tone);
  const content = (
    <>
      <span>{label}</span>
      <strong>{typeof value === "number" ? count(value) : value}</strong>
      {note && <small>{note}</small>}
    </>
  );
  return href ? (
    <Link className={className} href={href}>
      {content}
    </Link>
  ) : (
    <div className={className}>{content}</div>
  );
}

/** A count in a table. Zeros fade, so that the eye finds the rest. */
export function Count({ n = 0, href, alarming }: { n?: number; href?: string; alarming?: boolean }) {
  if (!n) return <span className="muted">0</span>;
  return href ? (
    <Link href={href} className={classes(alarming && "alarming")}>
      {count(n)}
    </Link>
  ) : (
    <span className={classes(alarming && "alarming")}>{count(n)}</span>
  );
}

/** Spaces at the ends show, since they are a common reason why two keys differ. */
export function Key({ of }: { of: Schema["Correlation"] }) {
  const visible = (part: string) => clip(part, 200).replace(/^\s+|\s+$/g, (spaces) => "␣".repeat(spaces.length));
  return (
    <span className="key">
      <span>{of.set}</span>
      <code>{of.key.map(visible).join(", ")}</code>
    </span>
  );
}

export const Keys = ({ of }: { of: Schema["Correlation"][] }) => of.map((one, at) => <Key key={at} of={one} />);

export const InstanceLink = ({ id }: { id: string }) => (
  <Link className="mono" href={to.instance(id)} title={id}>
    {shortId(id)}
  </Link>
);

/** An address such as `/queue/orders` or `/processes/order/operations/pay`, as a link if it has a page. */
export function Address({ is }: { is: string }) {
  const [, kind, name = ""] = /^\/(queue|topic)\/(.+)$/s.exec(is) ?? [];
  if (kind)
    return (
      <>
        {kind} <Link href={kind === "queue" ? to.queue(name) : to.topic(name)}>{name}</Link>
      </>
    );
  const [, process, operation] = /^\/processes\/(.+?)\/operations\/(.+)$/s.exec(is) ?? [];
  return process ? (
    <>
      <Link href={to.process(process)}>{process}</Link> · {operation}
    </>
  ) : (
    is
  );
}
