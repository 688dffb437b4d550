// A block is a rectangle of shapes that control enters at the top and leaves at the bottom, on one vertical axis.
// Blocks are only ever put beside or below each other, which is why no two boxes can overlap.
import { most } from "../format";
import type { Text } from "./text";

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}
export type Point = [x: number, y: number];

/** An instance has passed here if one of the activities has begun, or has ended, and more often than `unless` began. */
export interface Traversal {
  begun?: number[];
  ended?: number[];
  unless?: number[];
}

export type Shape =
  | (Rect & { kind: "box"; node: number; title: Text; detail: Text })
  | (Rect & { kind: "frame"; node?: number; role: string })
  | (Rect & { kind: "label"; text: Text; role: string; traversal: Traversal })
  | (Rect & { kind: "terminal"; traversal: Traversal })
  | { kind: "edge"; x: number; y: number; points: Point[]; arrow: boolean; traversal: Traversal };

export interface Block {
  width: number;
  height: number;
  axis: number;
  shapes: Shape[];
  /** The activities by which history shows that the block has begun, and that it has ended. */
  first: number[];
  last: number[];
}

export const GAP = 30;
export const NOTHING: Block = { width: 0, height: 0, axis: 0, shapes: [], first: [], last: [] };

export const moved = (block: Block, x: number, y: number) =>
  block.shapes.map((shape): Shape => ({ ...shape, x: shape.x + x, y: shape.y + y }));

export const edge = (traversal: Traversal, arrow: boolean, ...points: Point[]): Shape => ({
  kind: "edge",
  x: 0,
  y: 0,
  points,
  arrow,
  traversal,
});

/** A block of one shape. */
export function single(shape: Shape & Rect, ids: number[] = []): Block {
  return { width: shape.width, height: shape.height, axis: shape.width / 2, shapes: [shape], first: ids, last: ids };
}

/** One below the other, with an arrow into each. */
export function stack(all: Block[], gap = GAP): Block {
  const blocks = all.filter((block) => block.height > 0);
  const axis = most(blocks.map((block) => block.axis));
  let y = 0;
  const shapes = blocks.flatMap((block, at) => {
    const top = at ? y + gap : 0;
    const traversal = block.first.length ? { begun: block.first } : { ended: blocks[at - 1]?.last };
    const arrow = at ? [edge(traversal, true, [axis, y], [axis, top])] : [];
    y = top + block.height;
    return [...arrow, ...moved(block, axis - block.axis, top)];
  });
  const width = axis + most(blocks.map((block) => block.width - block.axis));
  const [first, last] = [
    blocks.find((one) => one.first.length)?.first,
    blocks.findLast((one) => one.last.length)?.last,
  ];
  return { width, height: y, axis, shapes, first: first ?? [], last: last ?? [] };
}

export interface Column {
  block: Block;
  drop: number;
  enter: Traversal;
  leave: Traversal;
  arrow: boolean;
}

/** Side by side under `head`, with lines that part above them and meet below. */
export function branched(head: Block, columns: Column[]): Block {
  let right = -GAP;
  const placed = columns.map((column) => {
    const left = right + GAP;
    right = left + column.block.width;
    return { ...column, left, axis: left + column.block.axis };
  });
  const centre = ((placed[0]?.axis ?? 0) + (placed.at(-1)?.axis ?? 0)) / 2;
  // A line that all but runs straight looks like a mistake.
  const middle = placed.find((column) => Math.abs(column.axis - centre) < 40)?.axis ?? centre;
  const shift = Math.max(0, head.axis - middle);
  const axis = middle + shift;
  const [fork, top] = [head.height + 16, head.height + 36];
  const join = top + most(placed.map(({ block, drop }) => drop + block.height)) + 18;
  const shapes = placed.flatMap(({ block, drop, left, enter, leave, arrow }) => {
    const x = left + shift + block.axis;
    return [
      edge(enter, arrow, [axis, head.height], [axis, fork], [x, fork], [x, top + drop]),
      ...moved(block, left + shift, top + drop),
      edge(leave, false, [x, top + drop + block.height], [x, join], [axis, join], [axis, join + 10]),
    ];
  });
  const width = Math.max(right + shift, axis + head.width - head.axis);
  return { ...head, width, height: join + 10, axis, shapes: [...moved(head, axis - head.axis, 0), ...shapes] };
}

/** With a line from its end back to its first box. */
export function looped(head: Block, body: Block): Block {
  const inner = stack([head, body]);
  const [axis, bottom, traversal] = [inner.axis + 22, inner.height + 16, { ended: body.last }];
  const shapes = [
    ...moved(inner, 22, 0),
    edge(
      traversal,
      true,
      [axis, inner.height],
      [axis, bottom],
      [0, bottom],
      [0, head.height / 2],
      [axis - head.axis, head.height / 2],
    ),
    edge({ ended: head.last }, false, [axis, inner.height], [axis, bottom + 4]),
  ];
  return { ...head, width: inner.width + 22, height: bottom + 4, axis, shapes };
}

/** With blocks to its right that control does not flow into. */
export function withHandlers(main: Block, others: Block[], drop: number): Block {
  let { width } = main;
  const shapes = others.flatMap((other) => {
    width += GAP + other.width;
    return moved(other, width - other.width, drop);
  });
  const height = most(
    others.map((other) => other.height + drop),
    main.height,
  );
  const rest =
    height > main.height ? [edge({ ended: main.last }, false, [main.axis, main.height], [main.axis, height])] : [];
  return { ...main, width, height, shapes: [...main.shapes, ...rest, ...shapes] };
}

export function framed(inner: Block, role: string, node?: number): Block {
  const PAD = 16;
  const [width, height, axis] = [inner.width + 2 * PAD, inner.height + 2 * PAD, inner.axis + PAD];
  const through =
    node === undefined
      ? []
      : [
          edge({ begun: inner.first }, false, [axis, 0], [axis, PAD]),
          edge({ ended: inner.last }, false, [axis, height - PAD], [axis, height]),
        ];
  const frame: Shape = { kind: "frame", x: 0, y: 0, width, height, role, node };
  return { ...inner, width, height, axis, shapes: [frame, ...through, ...moved(inner, PAD, PAD)] };
}
