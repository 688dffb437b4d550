// What several unit tests need: seeded choices, processes as the API describes them, and rectangles.

/** A function that gives a whole number below its argument, in the same order for the same seed. */
export function random(seed) {
  return (below) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * below);
  };
}

/** From nested activities, each `{element, shape, children, role, ...}`. They are numbered from the root, depth first. */
export function structureOf(children, more = {}) {
  const nodes = [];
  const add = ({ children = [], ...own }) => {
    const node = { id: nodes.length, name: null, line: 1, shape: "activity", summary: "", details: [], ...own };
    nodes.push(node);
    const usual = node.shape === "choice" ? "alternative" : "body";
    node.branches = children.map((child) => ({ role: child.role ?? usual, label: "", node: add(child) }));
    return node.id;
  };
  add({ element: "process", shape: "scope", children });
  return { process: "p", version: 1, nodes, links: [], ...more };
}

export const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

export const isInside = (a, { x = 0, y = 0, width, height }) =>
  a.x >= x - 0.01 && a.y >= y - 0.01 && a.x + a.width <= x + width + 0.01 && a.y + a.height <= y + height + 0.01;

export const pairs = (all) => all.flatMap((one, at) => all.slice(at + 1).map((other) => [one, other]));
