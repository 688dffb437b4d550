// The console's icons, as strokes on a grid of 16.

export const ICONS = {
  overview: "M2 13.5h12M3.5 11V7.5M6.5 11V3M9.5 11V6M12.5 11V4.5",
  process: "M5.5 1.5h5v4h-5zM1.5 10.5h5v4h-5zM9.5 10.5h5v4h-5zM8 5.5V8M4 10.5V8h8v2.5",
  list: "M5.5 4H14M5.5 8H14M5.5 12H14M2.2 4h.1M2.2 8h.1M2.2 12h.1",
  message: "M2 3.5h12v9H2zM2 4l6 4.5L14 4",
  queue: "M1.5 4.5h13v7h-13zM5.5 4.5v7M8.5 4.5v7M11.5 4.5v7",
  topic:
    "M8 8h.01M5.2 5.2a4 4 0 0 0 0 5.6M10.8 5.2a4 4 0 0 1 0 5.6M3.2 3.2a6.8 6.8 0 0 0 0 9.6M12.8 3.2a6.8 6.8 0 0 1 0 9.6",
  map: "M1.5 6.5h3v3h-3zM11.5 2h3v3h-3zM11.5 11h3v3h-3zM4.5 8C8 8 8 3.5 11.5 3.5M4.5 8C8 8 8 12.5 11.5 12.5",
  library: "M2 2.5h3v11H2zM5 4.5h3v9H5zM9 4.3l2.7-.8 2.8 9.3-2.7.8z",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 4.8V8l2.2 1.5",
  jobs: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  settings: "M2 4.5h7M12 4.5h2M2 11.5h2M7 11.5h7M9 3h3v3H9zM4 10h3v3H4z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  send: "M14 2L2 6.5l5 2.5 2.5 5zM14 2L7 9",
  receive: "M8 2v7M5 6.5l3 3 3-3M2.5 10v3.5h11V10",
  upload: "M8 10V2.5M5 5.5l3-3 3 3M2.5 10v3.5h11V10",
  reply: "M6 3.5L2.5 7 6 10.5M2.5 7H10a3.5 3.5 0 0 1 3.5 3.5v2",
  call: "M2 5.5h11M10.5 3L13 5.5 10.5 8M14 10.5H3M5.5 8L3 10.5 5.5 13",
  assign: "M3 6h10M3 10h10",
  choice: "M8 1.5L14.5 8 8 14.5 1.5 8z",
  flow: "M4 3v10M8 3v10M12 3v10",
  loop: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12.2 1.5v2.8H9.4",
  scope: "M5.5 2.5h-3v11h3M10.5 2.5h3v11h-3",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h.01",
  undo: "M2.5 8a5.5 5.5 0 1 0 1.8-4.1M3.8 1.5v2.8h2.8",
  stop: "M4 4h8v8H4z",
  dot: "M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  file: "M3.5 1.5h6l3 3v10h-9zM6 8h4M6 11h4",
  check: "M3 8.5l3.2 3.2L13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  expand: "M9.5 2.5h4v4M13.5 2.5L9 7M6.5 13.5h-4v-4M2.5 13.5L7 9",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  theme: "M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.7 4.7 0 0 0 7.1 7.1",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 13.5a5 4 0 0 1 10 0",
  globe: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3 3-3 9 0 12M8 2c3 3 3 9 0 12",
  database: "M3 4c0-2.7 10-2.7 10 0v8c0 2.7-10 2.7-10 0zM3 4c0 2.7 10 2.7 10 0M3 8c0 2.7 10 2.7 10 0",
  folder: "M1.5 3.5H6l1.5 2h7v7.5h-13z",
  directory: "M3.5 2h10v12h-10zM2 5h2.5M2 11h2.5M8.7 4.8a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3M6.2 11.3a2.5 2 0 0 1 5 0",
  plug: "M6 1.5v3M10 1.5v3M4 4.5h8V7a4 4 0 0 1-8 0zM8 11v3.5",
  pulse: "M1.5 8h3l1.8-4.5 3.2 9L11.3 8h3.2",
  key: "M5 8a3 3 0 1 0 0 6 3 3 0 0 0 0-6M7.2 8.8L13.5 2.5M11 5l2 2",
};

export type IconName = keyof typeof ICONS;

/** By the kind of an endpoint, or by the element that calls one. */
export const CONNECTOR_ICONS: Partial<Record<string, IconName>> = {
  http: "globe",
  sql: "database",
  folder: "folder",
  copyFile: "copy",
  email: "message",
  smtp: "message",
  imap: "message",
  ldap: "directory",
  tcp: "plug",
  listener: "plug",
  hl7: "pulse",
};

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden>
      <path d={ICONS[name]} />
    </svg>
  );
}
