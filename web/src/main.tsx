import "@fontsource-variable/inter/wght.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queries } from "./api/queries";
import { fontsLoaded } from "./diagram/text";
import { App } from "./shell/App";
import "./styles/theme.css";
import "./styles/shell.css";
import "./styles/controls.css";
import "./styles/data.css";
import "./styles/diagram.css";
import "./styles/pages.css";
import "./styles/narrow.css";

const root = document.getElementById("root");
await fontsLoaded();
if (root)
  createRoot(root).render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
  );
