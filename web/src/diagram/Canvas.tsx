// A drawing to pan and zoom. It scrolls like any other element, so the keyboard and the focus work as they do elsewhere.
import {
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
  type MouseEvent,
  type PointerEvent,
  type ReactNode,
} from "react";
import { Button } from "../ui/basics";
import { useSize } from "../ui/size";
import type { Point, Rect } from "./block";
import { LINE, type Text } from "./text";

const MARGIN = 28;
/** A drawing that would have to be smaller than this to fit scrolls instead. */
const LEGIBLE = 0.72;

/** A press that has moved further than this, in pixels, is a drag and no click. */
const SLACK = 4;

/** Where each drawing was left. */
const places = new Map<string | undefined, { chosen?: number; left: number; top: number }>();

interface Props {
  label: string;
  width: number;
  height: number;
  focus?: Rect;
  /** It reads like a list, so it need not fit from top to bottom. */
  isLong?: boolean;
  /** A drawing that is shown again under this name is zoomed and scrolled as it was left. */
  place?: string;
  children: ReactNode;
}

export function Canvas({ label, width, height, focus, isLong, place, children }: Props) {
  const [view, room] = useSize<HTMLDivElement>();
  const [chosen, setChosen] = useState(places.get(place)?.chosen);
  const [fullWidth, fullHeight] = [width + 2 * MARGIN, height + 2 * MARGIN];
  const fitting = Math.min(1.15, (room.width - 2) / fullWidth, (room.height - 2) / fullHeight);
  const scale = chosen ?? Math.max(LEGIBLE, fitting, isLong ? Math.min(1, (room.width - 20) / fullWidth) : 0);
  const zoom = (factor: number) => setChosen(Math.min(2.5, Math.max(0.1, scale * factor)));

  useEffect(() => {
    const element = view.current;
    const pinch = (event: WheelEvent) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(event.deltaY < 0 ? 1.1 : 1 / 1.1);
    };
    element?.addEventListener("wheel", pinch, { passive: false });
    return () => element?.removeEventListener("wheel", pinch);
  });

  // Zooming keeps the middle where it is.
  const before = useRef(scale);
  useLayoutEffect(() => {
    const [element, factor] = [view.current, scale / before.current];
    before.current = scale;
    if (!element || chosen === undefined) return;
    const [x, y] = [element.clientWidth / 2, element.clientHeight / 2];
    element.scrollTo((element.scrollLeft + x) * factor - x, (element.scrollTop + y) * factor - y);
  }, [view, scale, chosen]);

  // It has its size only once the view has been measured.
  const isMeasured = room.width > 0;
  useLayoutEffect(() => {
    const left = places.get(place);
    if (isMeasured && left) view.current?.scrollTo(left.left, left.top);
  }, [view, place, isMeasured]);
  const remember = () => {
    if (place && isMeasured && view.current)
      places.set(place, { chosen, left: view.current.scrollLeft, top: view.current.scrollTop });
  };
  useEffect(remember);

  const [focusX, focusY] = focus ? [focus.x + focus.width / 2, focus.y + focus.height / 2] : [];
  useEffect(() => {
    const element = view.current;
    if (!element || focusX === undefined || focusY === undefined) return;
    const [x, y] = [(focusX + MARGIN) * before.current, (focusY + MARGIN) * before.current];
    const isOutside = (at: number, from: number, size: number) => at < from + 60 || at > from + size - 60;
    if (isOutside(x, element.scrollLeft, element.clientWidth)) element.scrollLeft = x - element.clientWidth / 2;
    if (isOutside(y, element.scrollTop, element.clientHeight)) element.scrollTop = y - element.clientHeight / 2;
  }, [view, focusX, focusY]);

  const enlarge = () => {
    setChosen(undefined);
    void (document.fullscreenElement ? document.exitFullscreen() : view.current?.parentElement?.requestFullscreen());
  };
  const dragged = useRef(0);
  const drag = ({ buttons, movementX, movementY, pointerType, currentTarget, target }: PointerEvent) => {
    if (buttons === 1 && pointerType === "mouse" && target !== currentTarget) {
      currentTarget.scrollBy(-movementX, -movementY);
      dragged.current += Math.hypot(movementX, movementY);
    }
  };
  const endDrag = (event: MouseEvent) => {
    // A click from the keyboard has no count.
    if (dragged.current <= SLACK || !event.detail) return;
    event.preventDefault();
    event.stopPropagation();
  };
  return (
    <div className="canvas">
      <div
        className="canvas-view"
        ref={view}
        tabIndex={0}
        role="group"
        aria-label={label}
        onPointerDown={() => (dragged.current = 0)}
        onPointerMove={drag}
        onClickCapture={endDrag}
        onDragStart={(event) => event.preventDefault()}
        onScroll={remember}
      >
        <div className="canvas-sheet">
          <svg
            width={Math.floor(fullWidth * scale)}
            height={Math.floor(fullHeight * scale)}
            viewBox={`${-MARGIN} ${-MARGIN} ${fullWidth} ${fullHeight}`}
          >
            <defs>
              {["plain", "taken", "link"].map((kind) => (
                <marker
                  key={kind}
                  id={`arrow-${kind}`}
                  className={`arrow ${kind}`}
                  viewBox="0 0 8 8"
                  refX="7"
                  refY="4"
                  markerWidth="8"
                  markerHeight="8"
                  markerUnits="userSpaceOnUse"
                  orient="auto"
                >
                  <path d="M0 0l8 4-8 4z" />
                </marker>
              ))}
            </defs>
            {children}
          </svg>
        </div>
      </div>
      <div className="canvas-tools">
        <Button small icon="plus" aria-label="Zoom in" onClick={() => zoom(1.25)} />
        <Button small icon="minus" aria-label="Zoom out" onClick={() => zoom(0.8)} />
        <Button small icon="fit" aria-label="Fit to the view" onClick={() => setChosen(fitting)} />
        {document.fullscreenEnabled && <Button small icon="expand" aria-label="Full screen" onClick={enlarge} />}
      </div>
    </div>
  );
}

export function Lines({ text, x, y, centred }: { text: Text; x: number; y: number; centred?: boolean }) {
  return text.lines.map((line, at) => (
    <text key={at} className={text.font} x={x} y={y + at * LINE + 13} textAnchor={centred ? "middle" : undefined}>
      {line}
    </text>
  ));
}

/** A path through the points, with its corners rounded. */
export function rounded(all: Point[]) {
  const points = all.filter(([x, y], at) => x !== all[at - 1]?.[0] || y !== all[at - 1]?.[1]);
  return points
    .map(([x, y], at) => {
      const [before, after] = [points[at - 1], points[at + 1]];
      if (!before || !after) return `${before ? "L" : "M"}${x} ${y}`;
      const towards = ([toX, toY]: Point) => {
        const share = Math.min(0.5, 8 / Math.hypot(toX - x, toY - y));
        return `${x + (toX - x) * share} ${y + (toY - y) * share}`;
      };
      return `L${towards(before)}Q${x} ${y} ${towards(after)}`;
    })
    .join("");
}
