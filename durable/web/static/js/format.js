// The first use of `Intl` takes tens of milliseconds, so the list of runs opens without it.
let dateAndTime;

export const number = (whole) => String(whole).replace(/\B(?=(\d{3})+$)/g, ",");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const dollars = (usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
export const moment = (at) =>
  (dateAndTime ??= new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" })).format(at * 1000);
export const clock = (at) => new Date(at * 1000).toLocaleTimeString([], { hourCycle: "h23" });
export const now = () => Date.now() / 1000;
export const baseName = (file) => file.split(/[\\/]/).pop();
export const sum = (counts) => Object.values(counts).reduce((total, each) => total + each, 0);

export function duration(seconds) {
  if (seconds == null) return "";
  if (seconds < 1) return `${Math.max(Math.round(seconds * 1000), 0)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const [big, small, unit, rest] =
    seconds < 3600 ? [60, 1, "m", "s"] : seconds < 86400 ? [3600, 60, "h", "m"] : [86400, 3600, "d", "h"];
  return `${Math.floor(seconds / big)}${unit} ${Math.floor((seconds % big) / small)}${rest}`;
}

export function ago(at) {
  const seconds = now() - at;
  return seconds < 60 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

export const cost = (usage) =>
  [usage?.tokens && count(usage.tokens, "token"), usage?.usd && dollars(usage.usd)].filter(Boolean).join(" · ");

export const saving = (saved) =>
  [count(saved.calls, "call"), saved.usd && dollars(saved.usd)].filter(Boolean).join(" · ");
