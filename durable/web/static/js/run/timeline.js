import { duration, now } from "../format.js";
import { html } from "../lib.js";
import { Dot, Waiting } from "../parts/basics.js";
import { here } from "../route.js";
import { isGoing, useTicking } from "./elapsed.js";
import { NoCalls, useCalls } from "./tree.js";

const SIZE = 100;
const TICKS = [0, 0.25, 0.5, 0.75];

// Seconds since the run began, without the time between its attempts, which would squeeze all else.
function activeTime(attempts) {
  const gaps = attempts.slice(1).map((next, index) => [attempts[index].ended ?? next.started, next.started]);
  return (at) =>
    gaps.reduce((total, [from, to]) => total - Math.max(Math.min(at, to) - from, 0), at - (attempts[0]?.started ?? at));
}

export function Timeline({ run, query }) {
  const { calls, error, pager } = useCalls(run, {}, SIZE);
  useTicking(calls?.some(isGoing));
  if (!calls) return html`<${Waiting} error=${error} />`;
  if (!calls.length) return html`<${NoCalls} />`;
  const active = activeTime(run.attempts);
  const endOf = (call) => call.ended ?? (isGoing(call) ? now() : call.started);
  const begun = calls.filter((call) => call.started);
  const first = begun.length ? Math.min(...begun.map((call) => active(call.started))) : 0;
  const length = Math.max(...begun.map((call) => active(endOf(call)) - first), 0.004);
  const percent = (at) => (100 * (active(at) - first)) / length;
  const row = (call) => html`
    <a class="line" key=${call.id} href=${here({ call: call.id })} aria-current=${String(call.id) === query.call || null} data-step>
      <${Dot} state=${call.state} /><code class="clipped name">${call.title}</code>
      <span class="track">
        ${
          call.started &&
          html`
          <i class="bar" data-state=${call.state}
            style=${{ left: `${percent(call.started)}%`, width: `${percent(endOf(call)) - percent(call.started)}%` }} />
        `
        }
      </span>
      <span class="muted time">${call.started && duration(endOf(call) - call.started)}</span>
    </a>
  `;
  return html`
    <div class="card timeline">
      <div class="line muted">
        <i class="dot" /><span class="name">${run.attempts.length > 1 && "Time within attempts"}</span>
        <span class="track">${TICKS.map((part) => html`<small style=${{ left: `${part * 100}%` }}>${duration(first + part * length)}</small>`)}</span>
        <span class="time" />
      </div>
      ${calls.map(row)}${pager}
    </div>
  `;
}
