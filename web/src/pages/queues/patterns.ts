// Patterns over dotted topic names: `*` matches one level, and a final `>` any number.

export const isPattern = (name: string) => name.split(".").some((level) => level === "*" || level === ">");

export function matches(pattern: string, name: string) {
  const [wanted, found] = [pattern.split("."), name.split(".")];
  const isOpen = wanted.at(-1) === ">";
  const fixed = isOpen ? wanted.slice(0, -1) : wanted;
  return (
    (isOpen ? found.length >= fixed.length : found.length === fixed.length) &&
    fixed.every((level, at) => level === "*" || level === found[at])
  );
}
