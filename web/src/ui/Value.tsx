// Users' values and messages. Only a bounded part of one is ever in the page, however large it is.
import { useMutation } from "@tanstack/react-query";
import { useMemo, useState, type ReactNode } from "react";
import type { Schema } from "../api/client";
import { pretty } from "../api/json";
import { bytes, clip, count } from "../format";
import { Address, Button, Copy, Facts, ErrorNotice } from "./basics";
import { Moment } from "./Time";

/** How much of each value a list asks the server for. */
export const PREVIEW_BYTES = 2048;
const PART = 20_000;
const TOKENS = /("(?:[^"\\\n]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

export const oneLine = (value: unknown, truncated?: number | null) =>
  clip(truncated && typeof value === "string" ? value : (JSON.stringify(value) ?? ""), 200);

function coloured(json: string): ReactNode[] {
  const kind = (token: string) => (token.endsWith(":") ? "name" : token.startsWith('"') ? "string" : "literal");
  return json.split(TOKENS).map((token, at) =>
    at % 2 ? (
      <span key={at} className={`token-${kind(token)}`}>
        {token}
      </span>
    ) : (
      token
    ),
  );
}

export function download(text: string, name = "value.txt") {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob([text])),
    download: name,
  });
  link.click();
  URL.revokeObjectURL(link.href);
}

interface Props {
  value: unknown;
  /** The whole size, if `value` is only the start. */
  truncated?: number | null;
  whole?: () => Promise<unknown>;
}

export function Value({ value, truncated, whole }: Props) {
  const loading = useMutation({ mutationFn: async () => ({ of: value, size: truncated, value: await whole?.() }) });
  const loaded =
    loading.data && loading.data.of === value && loading.data.size === truncated ? loading.data : undefined;
  const [shown, isCut] = loaded ? [loaded.value, false] : [value, !!truncated];
  // Documents read better as they are. A short string keeps its quotes, which tell "42" from 42.
  const isText = typeof shown === "string" && (isCut || /^\s*<|\n/.test(shown));
  const text = useMemo(() => {
    if (isText) return shown;
    const indented = pretty(shown);
    return indented.length < 60 ? indented.replace(/\n\s*/g, " ") : indented;
  }, [shown, isText]);
  const [wanted, setPart] = useState(0);
  const parts = Math.ceil(text.length / PART);
  const part = Math.max(0, Math.min(wanted, parts - 1));
  const content = useMemo(() => {
    const slice = text.slice(part * PART, (part + 1) * PART);
    return isText || parts > 1 ? slice : coloured(slice);
  }, [text, part, parts, isText]);
  return (
    <div className="value">
      <pre tabIndex={text.length > 200 || text.split("\n").length > 10 ? 0 : undefined}>
        {content}
        {isCut && "…"}
      </pre>
      {!isCut && <Copy text={text} what="the value" />}
      {isCut && (
        <div className="row muted">
          The start of {bytes(truncated ?? 0)}
          {whole && (
            <Button small disabled={loading.isPending} onClick={() => loading.mutate()}>
              Load all
            </Button>
          )}
        </div>
      )}
      {parts > 1 && (
        <div className="row muted">
          <Button
            small
            icon="left"
            aria-label="Previous part"
            disabled={part === 0}
            onClick={() => setPart(part - 1)}
          />
          <span>
            Part {count(part + 1)} of {count(parts)}
          </span>
          <Button
            small
            icon="right"
            aria-label="Next part"
            disabled={part === parts - 1}
            onClick={() => setPart(part + 1)}
          />
          <Button small onClick={() => download(text)}>
            Download
          </Button>
        </div>
      )}
      <ErrorNotice error={loading.error} />
    </div>
  );
}

export const bodyOf = (message: Schema["Message"]) =>
  message.bodyBase64 == null ? message.body : { base64: message.bodyBase64 };

/** Text as it is, in quotes that show where it ends and that tell it from a number. */
export function Scalar({ value }: { value: unknown }) {
  if (typeof value !== "string") return <code className="scalar">{JSON.stringify(value)}</code>;
  return value.length > PREVIEW_BYTES ? <Value value={value} /> : <code className="scalar text">{value}</code>;
}

/** The outermost entries of a list of Java types, such as `count:short,line:(price:float)`. */
function typesIn(list?: string | null) {
  const types = new Map<string, string>();
  let depth = 0;
  for (const [token, name, type] of (list ?? "").matchAll(/([^:,()]*):(\w+)|[()]/g)) {
    if (name === undefined || type === undefined) depth += token === "(" ? 1 : -1;
    else if (depth === 0) types.set(new URLSearchParams(`name=${name.trim()}`).get("name") ?? name, type);
  }
  return types;
}

export function Properties({ of, types }: { of: Record<string, unknown>; types?: string | null }) {
  const typeOf = typesIn(types);
  const properties = Object.entries(of).map(([name, value]): [string, ReactNode] => [
    name,
    <>
      <Scalar value={value} />
      {typeOf.has(name) && <span className="muted"> {typeOf.get(name)}</span>}
    </>,
  ]);
  return (
    properties.length > 0 && (
      <div role="group" aria-label="Properties">
        <h3>Properties</h3>
        <Facts of={properties} />
      </div>
    )
  );
}

const JMS_MESSAGES: Record<string, string> = {
  none: "Message, without a body",
  text: "TextMessage",
  bytes: "BytesMessage",
  map: "MapMessage",
  stream: "StreamMessage",
  object: "ObjectMessage",
};

export function MessageDetails({ message, ...body }: { message: Schema["Message"] } & Omit<Props, "value">) {
  const isStructured = message.bodyType === "map" || message.bodyType === "stream";
  const entryTypes = isStructured && /types="(.*)"/.exec(message.contentType)?.[1]?.replaceAll(/[:,]/g, "$& ");
  return (
    <>
      <Facts
        of={[
          ["Id", <code>{message.id}</code>],
          ["Producer's id", message.producerId && <code>{message.producerId}</code>],
          ["Sent", <Moment at={message.timestamp} />],
          ["Expires", message.expiresAt && <Moment at={message.expiresAt} />],
          ["JMS message", message.bodyType && JMS_MESSAGES[message.bodyType]],
          ["Content type", !isStructured && message.bodyType !== "none" && message.contentType],
          ["Entry types", entryTypes],
          ["Correlation id", message.correlationId],
          ["Reply to", message.replyTo && <Address is={message.replyTo} />],
          ["Type", message.type],
          ["Group", message.group],
          ["Topic", message.topic],
          ["Sender", message.sender],
          ["Priority", message.priority],
          ["Deliveries", message.deliveryCount],
        ]}
      />
      <Properties of={message.properties} types={message.propertyTypes} />
      {message.bodyType !== "none" && <Value value={bodyOf(message)} {...body} />}
    </>
  );
}
