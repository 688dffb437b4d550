// What the definition says of one activity.
import type { ReactNode } from "react";
import type { Schema } from "../../api/client";
import { activityLabel, clip } from "../../format";
import { Link, to } from "../../router";
import { Facts } from "../../ui/basics";

interface Props {
  structure: Schema["Structure"];
  node: Schema["ProcessNode"];
  more?: [string, ReactNode][];
}

export function ActivityFacts({ structure: { process, version, file, nodes, links }, node, more = [] }: Props) {
  const code = (text: string) => text && <code>{clip(text, 5000)}</code>;
  const joined = links
    .filter((link) => link.source === node.id || link.target === node.id)
    .map((link): [string, string] => {
      const [way, other] = link.source === node.id ? ["to", nodes[link.target]] : ["from", nodes[link.source]];
      return [
        `Link ${link.name}`,
        `${way} ${other ? activityLabel(other) : ""}${link.condition ? `, if ${link.condition}` : ""}`,
      ];
    });
  return (
    <Facts
      of={[
        [
          "Source",
          <Link href={to.process(process, { version, tab: "source", line: node.line })}>
            {file}, line {node.line}
          </Link>,
        ],
        [node.element, code(node.summary)],
        ...node.details.map(({ name, value }): [string, ReactNode] => [name, code(value)]),
        ...joined,
        ...more,
      ]}
    />
  );
}
