// Who is signed in, and what their role allows. The server decides; this only spares them a refusal.
import { createContext, useContext } from "react";
import type { Schema } from "./client";

export const SessionContext = createContext<Schema["Session"] | undefined>(undefined);
export const useSession = () => useContext(SessionContext);

/** The name that the server records, unless it is open. */
export const useSignedIn = () => useSession()?.name ?? undefined;

const ROLES = {
  send: ["sender", "operator", "admin"],
  operate: ["operator", "admin"],
  administer: ["admin"],
  deploy: ["admin"],
};
export type Right = keyof typeof ROLES;

/** Why they may not, if so. */
export function useRefusal(right?: Right) {
  const [role, isLimited] = [useSession()?.role, useIsLimited()];
  if (right === "deploy" && isLimited) return "This needs a token that is not limited to some names.";
  if (!right || !role || ROLES[right].includes(role)) return undefined;
  return `This needs the role ${ROLES[right].join(" or ")}, and yours is ${role}.`;
}

/** A token that is limited to some names may not read what concerns the whole server. */
export const useIsLimited = () => !!useSession()?.patterns.length;
