// Who is signed in, and what their role allows. The server decides; this only spares them a refusal.
export type Right = "send" | "operate" | "administer";
export const useRefusal = (right?: Right): string | undefined => (right ? undefined : undefined);
export const useSignedIn = (): string | undefined => undefined;
