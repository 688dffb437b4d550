// The server names a field as JSON does, and a form by its label.

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** A word, perhaps in backticks and with an index. What is in double quotes is the user's own, and is passed over. */
const MENTION = /"[^"]*"|(`?)\b([a-z]\w*)(?:\[(\d+)\])?\1/g;

/** The text with the form's labels in place of its fields' names. Those fields are marked as invalid, and no others. */
export function inWordsOf(form: HTMLFormElement, text: string) {
  const controls = [...form.querySelectorAll<Control>("input[name], select[name], textarea[name]")];
  for (const control of controls) control.removeAttribute("aria-invalid");
  const reword = (all: string, tick: string, name: string, index: string | undefined, at: number) => {
    const control = controls.find((one) => one.name === name);
    const label = control?.labels?.[0]?.textContent;
    if (!control || !label) return all;
    const isTerm = text.slice(0, at).endsWith("expected a ") && !label.toLowerCase().includes(name);
    if (!(tick || index || isTerm || /[A-Z]/.test(name))) return all;
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
    return `“${label}”${index ? `, entry ${Number(index) + 1}` : ""}`;
  };
  // Where in the request it stood means nothing to someone who filled in a form.
  return text.replace(MENTION, reword).replace(/^(in the body at|for the query parameter) (?=“)/, "in ");
}
