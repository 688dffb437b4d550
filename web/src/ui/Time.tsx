// Times that keep themselves up to date, by the server's clock.
import { skew } from "../api/client";
import { duration, moment } from "../format";
import { store } from "../store";

const second = store(0);
setInterval(() => second.set(second.get() + 1), 1000);

export function useNow() {
  second.use();
  return Date.now() + skew.get();
}

/** "5 min ago". */
export function Ago({ at }: { at: string }) {
  const s = Math.floor((useNow() - Date.parse(at)) / 1000);
  const [size, unit] = s < 60 ? [1, "s"] : s < 3600 ? [60, "min"] : s < 86400 ? [3600, "h"] : [86400, "d"];
  return (
    <time dateTime={at} title={moment(at)}>
      {s < 2 ? "just now" : `${Math.floor(s / size)} ${unit} ago`}
    </time>
  );
}

/** "in 59 min 12 s". */
export function Countdown({ to }: { to: string }) {
  const left = Math.ceil((Date.parse(to) - useNow()) / 1000) * 1000;
  return (
    <time dateTime={to} title={moment(to)}>
      {left > 0 ? `in ${duration(left)}` : left > -2000 ? "now" : `${duration(-left)} overdue`}
    </time>
  );
}

export const Moment = ({ at }: { at: string }) => (
  <time dateTime={at} title={at}>
    {moment(at)}
  </time>
);

export const Elapsed = ({ since }: { since: string }) =>
  duration(Math.max(1000, Math.floor((useNow() - Date.parse(since)) / 1000) * 1000));
