// Addresses. All that decides what a page shows is in its URL, so that any view can be passed on.
import { useMemo, type AnchorHTMLAttributes, type MouseEvent } from "react";
import { store } from "./store";

export type Query = Record<string, string | number | boolean | null | undefined>;

const here = () => location.pathname + location.search;
const address = store(here());
addEventListener("popstate", () => address.set(here()));

export function navigate(to: string, replace = false) {
  if (to !== here()) history[replace ? "replaceState" : "pushState"](null, "", to);
  address.set(here());
}

/** Leaves out what is blank. */
export function withQuery(path: string, query: Query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&");
  return text ? `${path}?${text}` : path;
}

const under = (section: string) => (name: string, query?: Query) =>
  withQuery(`/${section}/${encodeURIComponent(name)}`, query);

/** No path can hold `.` or `..`. The server also takes a destination's whole address as its name. */
const destination = (kind: string) => (name: string, query?: Query) =>
  under(`${kind}s`)(name === "." || name === ".." ? `/${kind}/${name}` : name, query);

export const to = {
  process: under("processes"),
  library: under("libraries"),
  instance: under("instances"),
  queue: destination("queue"),
  topic: destination("topic"),
  job: under("jobs"),
  instances: (filter: Query) => withQuery("/instances", filter),
  unmatched: (filter: Query) => withQuery("/unmatched", filter),
};

export const usePath = () => address.use().split("?")[0] ?? "/";

/** The query's parameters, and a function that changes some of them. */
export function useParams() {
  const search = address.use().replace(/^[^?]*/, "");
  const params: Partial<Record<string, string>> = useMemo(
    () => Object.fromEntries(new URLSearchParams(search)),
    [search],
  );
  const change = (changes: Query, replace = false) =>
    navigate(withQuery(location.pathname, { ...params, ...changes }), replace);
  return [params, change] as const;
}

/** Follows a link in place, unless the click asks for a new tab. */
export function follow(event: MouseEvent, href: string) {
  if (event.button !== 0 || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(href);
}

export function Link(props: AnchorHTMLAttributes<HTMLAnchorElement> & { href: string }) {
  return <a {...props} onClick={(event) => follow(event, props.href)} />;
}
