// The console's sections and their pages. `web/lib.rs` lists the same first segments, to serve the console at them.
import type { ReactNode } from "react";
import { DeployPage } from "../pages/deploy/Deploy";
import { EndpointsPage } from "../pages/Endpoints";
import { InstancePage } from "../pages/instance/Instance";
import { InstancesPage } from "../pages/instances/Instances";
import { JobPage, JobsPage } from "../pages/Jobs";
import { LibrariesPage } from "../pages/libraries/Libraries";
import { LibraryPage } from "../pages/libraries/Library";
import { MapPage } from "../pages/map/Map";
import { OverviewPage } from "../pages/Overview";
import { ProcessPage } from "../pages/process/Process";
import { ProcessesPage } from "../pages/Processes";
import { QueuePage } from "../pages/queues/Queue";
import { QueuesPage } from "../pages/queues/Queues";
import { TopicPage } from "../pages/queues/Topic";
import { SchedulesPage } from "../pages/Schedules";
import { SettingsPage } from "../pages/Settings";
import { UnmatchedPage } from "../pages/Unmatched";
import { Empty, Page } from "../ui/basics";
import type { IconName } from "../ui/Icon";

interface Section {
  page: ReactNode;
  /** The page of one of its things. */
  of?: (name: string) => ReactNode;
  /** Its entry in the menu, or the section that stands for it there. */
  menu: { label: string; icon: IconName } | string;
}

export const SECTIONS = new Map<string, Section>([
  ["", { page: <OverviewPage />, menu: { label: "Overview", icon: "overview" } }],
  [
    "processes",
    {
      page: <ProcessesPage />,
      of: (name) => <ProcessPage name={name} />,
      menu: { label: "Processes", icon: "process" },
    },
  ],
  ["deploy", { page: <DeployPage />, menu: "processes" }],
  [
    "instances",
    { page: <InstancesPage />, of: (id) => <InstancePage id={id} />, menu: { label: "Instances", icon: "list" } },
  ],
  ["unmatched", { page: <UnmatchedPage />, menu: { label: "Unmatched", icon: "message" } }],
  [
    "queues",
    { page: <QueuesPage />, of: (name) => <QueuePage name={name} />, menu: { label: "Queues", icon: "queue" } },
  ],
  ["topics", { page: <QueuesPage />, of: (name) => <TopicPage name={name} />, menu: "queues" }],
  ["map", { page: <MapPage />, menu: { label: "Map", icon: "map" } }],
  [
    "libraries",
    {
      page: <LibrariesPage />,
      of: (name) => <LibraryPage name={name} />,
      menu: { label: "Libraries", icon: "library" },
    },
  ],
  ["endpoints", { page: <EndpointsPage />, menu: { label: "Endpoints", icon: "globe" } }],
  ["schedules", { page: <SchedulesPage />, menu: { label: "Schedules", icon: "clock" } }],
  ["jobs", { page: <JobsPage />, of: (id) => <JobPage id={id} />, menu: { label: "Jobs", icon: "jobs" } }],
  ["settings", { page: <SettingsPage />, menu: { label: "Settings", icon: "settings" } }],
]);

function decoded(segment: string) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function route(path: string) {
  const [, first = "", name] = path.split("/");
  const section = SECTIONS.get(first);
  const page = name ? section?.of?.(decoded(name)) : section?.page;
  return {
    section: typeof section?.menu === "string" ? section.menu : first,
    page: page ?? (
      <Page title="Not found">
        <Empty title="There is no such page" />
      </Page>
    ),
  };
}
