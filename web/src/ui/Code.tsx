// Source text with line numbers, and notes under the lines that they are about.
import { useEffect, useMemo, useRef, useState, type ReactNode } from "react";
import { clip, plural } from "../format";
import { Button, classes } from "./basics";

const TOKENS = /(<!--.*?(?:-->|$)|<\/?[\w:.-]+|\/>|(?<==)"[^"]*"|(?<==)'[^']*')/;
const LINES = 1500;

export function xml(line: string, isInComment = false): ReactNode[] {
  if (isInComment) {
    const [, comment = "", rest = ""] = /^(.*?(?:-->|$))(.*)$/s.exec(clip(line, 5000)) ?? [];
    return [
      <span key="comment" className="token-comment">
        {comment}
      </span>,
      ...xml(rest),
    ];
  }
  const kind = (token: string) => (token.startsWith("<!--") ? "comment" : /^["']/.test(token) ? "string" : "name");
  return clip(line, 5000)
    .split(TOKENS)
    .map((token, at) =>
      at % 2 ? (
        <span key={at} className={`token-${kind(token)}`}>
          {token}
        </span>
      ) : (
        token
      ),
    );
}

export const linesOf = (text: string) => text.replace(/\r?\n$/, "").split(/\r\n?|\n/);

interface Props {
  text: string;
  /** The line to bring into view. */
  marked?: number;
  /** With these, only the lines around them are shown. */
  notes?: { line: number; note: ReactNode }[];
}

export function Code({ text, marked, notes }: Props) {
  const lines = useMemo(() => linesOf(text), [text]);
  const inComment = useMemo(() => {
    let isOpen = false;
    return lines.map((line) => {
      const [wasOpen, opens, closes] = [isOpen, line.lastIndexOf("<!--"), line.lastIndexOf("-->")];
      if (opens !== closes) isOpen = opens > closes;
      return wasOpen;
    });
  }, [lines]);
  const [reach, setReach] = useState(LINES);
  const mark = useRef<HTMLDivElement>(null);
  useEffect(() => void mark.current?.scrollIntoView({ block: "center" }), [marked, text]);
  const noted = (line: number) => notes?.filter((one) => Math.min(Math.max(one.line, 1), lines.length) === line) ?? [];
  const isShown = (line: number) =>
    notes
      ? notes.some((one) => Math.abs(Math.min(one.line, lines.length) - line) <= 3)
      : Math.abs(line - (marked ?? 1)) < reach;
  const shown = lines.map((_, at) => at + 1).filter(isShown);
  return (
    <div className="code">
      {shown.map((line, at) => (
        <div
          key={line}
          ref={line === marked ? mark : undefined}
          className={classes(at > 0 && shown[at - 1] !== line - 1 && "gap")}
        >
          <div className={classes("code-line", line === marked && "marked", noted(line).length > 0 && "removed")}>
            <span className="line-number">{line}</span>
            <code>{xml(lines[line - 1] ?? "", inComment[line - 1])}</code>
          </div>
          {noted(line).map(({ note }, index) => (
            <div key={index} className="code-note">
              {note}
            </div>
          ))}
        </div>
      ))}
      {!notes && shown.length < lines.length && (
        <div className="more">
          <Button small onClick={() => setReach(reach + LINES)}>
            Show more of {plural(lines.length, "line")}
          </Button>
        </div>
      )}
    </div>
  );
}
