// Breaks text into lines by its real width, so that a box can be made to fit its label.

/** As in diagram.css. */
const FONTS = {
  title: '600 13px "Inter Variable", system-ui, sans-serif',
  detail: '400 12px "Inter Variable", system-ui, sans-serif',
};
export type Font = keyof typeof FONTS;
export const LINE = 17;

/** Outside a browser, each character counts as one width. */
const context = globalThis.document?.createElement("canvas").getContext("2d");

/** Nothing may be measured before this. */
export const fontsLoaded = () => Promise.allSettled(Object.values(FONTS).map((font) => document.fonts.load(font)));

export function measure(text: string, font: Font) {
  if (!context) return text.length * 8;
  context.font = FONTS[font];
  context.textRendering = "geometricPrecision";
  return context.measureText(text).width;
}

export interface Text {
  lines: string[];
  font: Font;
  width: number;
  height: number;
}

/** Beyond this many characters a label ends in an ellipsis. The panel of the selected activity has all of it. */
const LONGEST = 400;

export function wrap(text: string, font: Font, room: number): Text {
  const flat = text.replace(/\s+/g, " ").trim();
  const words = (flat.length > LONGEST ? `${flat.slice(0, LONGEST)}…` : flat).split(/(?<=[ /,(|])|(?=\.[a-zA-Z])/);
  const pieces = words.flatMap((word) => (measure(word, font) > room ? [...word] : [word]));
  const lines: string[] = [];
  let line = "";
  for (const piece of pieces) {
    if (line && measure((line + piece).trimEnd(), font) > room) {
      lines.push(line.trim());
      line = "";
    }
    line += piece;
  }
  if (line.trim()) lines.push(line.trim());
  return {
    lines,
    font,
    width: Math.ceil(Math.max(0, ...lines.map((one) => measure(one, font)))),
    height: lines.length * LINE,
  };
}
