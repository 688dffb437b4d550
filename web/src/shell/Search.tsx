// One box that finds instances by key or id, messages that nothing took, and processes and queues by name.
import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState, type KeyboardEvent, type ReactNode } from "react";
import { get } from "../api/client";
import { queries, useAll } from "../api/queries";
import { isId, shortId } from "../format";
import { Where } from "../pages/instances/columns";
import { navigate, to } from "../router";
import { ErrorNotice, Keys, Status } from "../ui/basics";
import { Icon, type IconName } from "../ui/Icon";
import { useDebounced } from "../ui/debounced";
import { Ago } from "../ui/Time";

interface Hit {
  href: string;
  icon: IconName;
  content: ReactNode;
}

const SHOWN = 6;

/** The newest that has the key. A page may be empty and not be the last, while the server is indexing a backlog. */
async function unmatched(key: string, state: string, signal: AbortSignal) {
  for (let cursor: string | undefined; ; signal.throwIfAborted()) {
    const { items, next } = await get("/unmatched", { key, state, limit: 1, maxValueBytes: 0, cursor });
    if (items.length || next === null) return items;
    cursor = next;
  }
}

async function find(key: string, signal: AbortSignal): Promise<Hit[]> {
  const [byId, byKey, alike, held, dead] = await Promise.all([
    isId(key) ? get("/instances", { id: key }) : undefined,
    get("/instances", { key, limit: SHOWN, include: "correlations" }),
    get("/instances", { like: key, limit: SHOWN, include: "correlations" }),
    unmatched(key, "held", signal),
    unmatched(key, "dead", signal),
  ]);
  const distinct = new Map([...(byId?.items ?? []), ...byKey.items, ...alike.items].map((one) => [one.id, one]));
  const instances = [...distinct.values()].map((one): Hit => ({
    href: to.instance(one.id),
    icon: "list",
    content: (
      <>
        <b>{one.process}</b>
        <code className="muted">{shortId(one.id)}</code>
        <Keys of={one.correlations?.slice(0, 1) ?? []} />
        <Status is={one.status} />
        <span className="cut">
          <Where instance={one} />
        </span>
        <span className="muted">
          <Ago at={one.startedAt} />
        </span>
      </>
    ),
  }));
  const more: Hit[] = byKey.next
    ? [{ href: to.instances({ key }), icon: "list", content: "All instances with this key" }]
    : [];
  const messages = [...held, ...dead].map(({ state, keys, reason }): Hit => ({
    href: to.unmatched({ state, key }),
    icon: "message",
    content: (
      <>
        <b>Message</b>
        <Keys of={keys.slice(0, 1)} />
        <Status is={state} />
        <span className="cut">{reason}</span>
      </>
    ),
  }));
  return [...instances, ...more, ...messages];
}

const search = (key: string) => ({
  queryKey: ["search", key],
  queryFn: ({ signal }: { signal: AbortSignal }) => find(key, signal),
  staleTime: 1000,
  gcTime: 0,
});

export function Search() {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [isFocused, setFocused] = useState(false);
  const [position, setPosition] = useState(0);
  const term = text.trim();
  const isOpen = isFocused && term !== "";
  const debounced = useDebounced(term);
  const found = useQuery({ ...search(term), enabled: isOpen && debounced === term });
  const [processes, queues, topics] = [
    useAll("/processes", {}, { enabled: isFocused }),
    useAll("/queues", {}, { enabled: isFocused }),
    useAll("/topics", {}, { enabled: isFocused }),
  ];

  const named = (kind: "process" | "queue" | "topic", all: { name: string }[] = []) =>
    all
      .filter(({ name }) => name.toLowerCase().includes(term.toLowerCase()))
      .sort((a, b) => a.name.length - b.name.length)
      .slice(0, 3)
      .map(({ name }): Hit => ({
        href: to[kind](name),
        icon: kind,
        content: (
          <>
            <b>{name}</b>
            <span className="muted">{kind}</span>
          </>
        ),
      }));
  const inVariables: Hit = {
    href: to.instances({ value: term }),
    icon: "search",
    content: (
      <span className="cut">
        Search variables for <b>{term}</b>
      </span>
    ),
  };
  const rest = [
    ...named("process", processes.data),
    ...named("queue", queues.data),
    ...named("topic", topics.data),
    inVariables,
  ];
  // Nothing is offered until all is known, or a hit could move from under the pointer.
  const hits = found.isPending ? [] : [...(found.data ?? []), ...rest];

  const go = (hit?: Hit) => {
    if (!hit) return;
    setText("");
    input.current?.blur();
    navigate(hit.href);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") input.current?.blur();
    else if (event.key === "ArrowDown") setPosition((position + 1) % (hits.length || 1));
    else if (event.key === "ArrowUp") setPosition((position || hits.length || 1) - 1);
    else if (event.key !== "Enter" || !term) return;
    else if (hits.length) go(hits[position]);
    else
      queries.fetchQuery(search(term)).then(
        (first) => go(first[0] ?? rest[0]),
        () => undefined,
      );
    event.preventDefault();
  };

  useEffect(() => {
    const shortcut = (event: globalThis.KeyboardEvent) => {
      const isTyping =
        event.target instanceof Element && event.target.closest("input:not([type=range]), textarea, select, dialog");
      if (!((event.key === "/" && !isTyping) || (event.key === "k" && (event.ctrlKey || event.metaKey)))) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", shortcut);
    return () => removeEventListener("keydown", shortcut);
  }, []);

  const isListed = isOpen && hits.length > 0;
  return (
    <div className="search" role="search">
      <Icon name="search" />
      <input
        ref={input}
        role="combobox"
        aria-label="Search"
        aria-expanded={isListed}
        aria-controls={isListed ? "hits" : undefined}
        aria-activedescendant={isListed ? `hit-${position}` : undefined}
        aria-autocomplete="list"
        placeholder="Find an order number or other key, an id, a process, a queue"
        autoComplete="off"
        spellCheck={false}
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          setPosition(0);
        }}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
        onKeyDown={onKeyDown}
      />
      <kbd aria-hidden>/</kbd>
      {isOpen && (
        <div className="hits" onMouseDown={(event) => event.preventDefault()}>
          <ErrorNotice error={found.error} />
          {found.isPending && <p>Searching…</p>}
          {found.data?.length === 0 && rest.length === 1 && (
            <p>No instance, held message or dead letter has this key or id.</p>
          )}
          {isListed && (
            <div id="hits" role="listbox" aria-label="Results">
              {hits.map((hit, at) => (
                <div
                  key={at}
                  id={`hit-${at}`}
                  role="option"
                  aria-selected={at === position}
                  onClick={() => go(hit)}
                  onPointerMove={() => setPosition(at)}
                >
                  <Icon name={hit.icon} />
                  {hit.content}
                </div>
              ))}
            </div>
          )}
        </div>
      )}
    </div>
  );
}
