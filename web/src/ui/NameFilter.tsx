// Narrows a page's lists to the names that contain a text.
import { useParams } from "../router";

export function useNameFilter() {
  const [{ name: part = "" }] = useParams();
  return ({ name }: { name: string }) => name.toLowerCase().includes(part.toLowerCase());
}

export function NameFilter() {
  const [{ name = "" }, change] = useParams();
  return (
    <input
      type="search"
      aria-label="Filter by name"
      placeholder="Filter by name"
      value={name}
      onChange={(event) => change({ name: event.target.value }, true)}
    />
  );
}
