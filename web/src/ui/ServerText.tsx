// A sentence of the server's, with its expressions set as code and its time in the browser's zone.
import { clip, moment } from "../format";

export function ServerText({ text }: { text: string }) {
  const local = clip(text, 2000).replace(/(?<=ended at )\d{4}-[\d-]+T[\d:.]+Z/, moment);
  return local.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}
