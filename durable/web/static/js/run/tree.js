import { useApi, withQuery } from "../api.js";
import { cost, number, sum } from "../format.js";
import { html, useMemo, useState } from "../lib.js";
import { Choice, Dot, Empty, Pager, Search, Waiting } from "../parts/basics.js";
import { adjust, here } from "../route.js";
import { callTime } from "./elapsed.js";

const SIZE = 50;
const OPEN_UP_TO = 12;
const STATES = ["running", "ready", "waiting", "pending", "failed", "cancelled", "success"];

export function useCalls(run, filter, size) {
  const [offset, setOffset] = useState(0);
  const { data, error } = useApi(withQuery(`${run.address}/calls`, { ...filter, offset, limit: size }), {
    version: run.version,
    sticky: true,
  });
  return {
    calls: data?.calls,
    error,
    pager: html`<${Pager} offset=${offset} size=${size} total=${data?.total ?? 0} onChange=${setOffset} />`,
  };
}

export const NoCalls = () =>
  html`<div class="card"><${Empty} title="No calls">The workflow has called no activity, agent or wait.<//></div>`;

export const CallRow = ({ call, chosen }) => html`
  <a class="line" href=${here({ call: call.id })} aria-current=${String(call.id) === String(chosen) || null} data-step>
    <${Dot} state=${call.state} />
    <code class="clipped">${call.title}</code>
    <span class="clipped grow ${call.state === "failed" ? "bad" : "muted"}">${call.note}</span>
    ${call.tries > 1 && html`<span class="tag">${call.tries} tries</span>`}
    <span class="muted cost">${cost(call.usage)}</span>
    <span class="muted time">${callTime(call)}</span>
  </a>
`;

function Calls({ run, filter, chosen }) {
  const { calls, error, pager } = useCalls(run, filter, SIZE);
  if (!calls) return html`<${Waiting} error=${error} />`;
  if (!calls.length && (filter.search || filter.state)) return html`<${Empty} title="No call matches" />`;
  return html`${calls.map((call) => html`<${CallRow} key=${call.id} call=${call} chosen=${chosen} />`)}${pager}`;
}

// The phases come as a list, each after the one that it is in.
function nested(run) {
  const open = [{ inner: [], own: run.own_calls }];
  for (const each of run.phases) {
    const [phase, parent] = [{ ...each, inner: [], own: sum(each.calls) }, open[each.path.length - 1]];
    parent.inner.push((open[each.path.length] = phase));
    if (parent.path) parent.own -= phase.own;
  }
  return open[0];
}

function Members({ phase, run, chosen }) {
  const [offset, setOffset] = useState(0);
  return html`
    ${phase.inner.slice(offset, offset + SIZE).map((inner) => html`<${Phase} key=${inner.path.at(-1)} phase=${inner} run=${run} chosen=${chosen} />`)}
    <${Pager} offset=${offset} size=${SIZE} total=${phase.inner.length} onChange=${setOffset} />
    ${phase.own > 0 && html`<${Calls} run=${run} filter=${phase.path ? { phase: phase.path } : { unphased: true }} chosen=${chosen} />`}
  `;
}

function Phase({ phase, run, chosen }) {
  const [isOpen, setOpen] = useState(
    run.phases.length <= OPEN_UP_TO && (run.phases.length === 1 || sum(phase.calls) <= SIZE),
  );
  const states = STATES.filter((state) => phase.calls[state]);
  return html`
    <button class="line phase" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)} data-step>
      <b class="clipped">${phase.path.at(-1)}</b>
      ${states.map((state) => html`<span class="muted"><${Dot} state=${state} /> ${number(phase.calls[state])} ${state}</span>`)}
      ${!states.length && html`<span class="muted">${run.status === "success" ? "skipped" : "pending"}</span>`}
      <span class="grow" /><span class="muted cost">${cost(phase.usage)}</span><span class="time" />
    </button>
    ${isOpen && html`<div class="nested"><${Members} phase=${phase} run=${run} chosen=${chosen} /></div>`}
  `;
}

export function Tree({ run, query: { search, state, call } }) {
  const root = useMemo(() => nested(run), [run.version]);
  if (!root.own && !root.inner.length) return html`<${NoCalls} />`;
  return html`
    <div class="row">
      <${Search} label="Search by name or label" value=${search} onChange=${(search) => adjust({ search })} />
      <${Choice} label="Any state" value=${state} options=${STATES} onChange=${(state) => adjust({ state })} />
    </div>
    <div class="card">
      ${
        search || state
          ? html`<${Calls} key="${search} ${state}" run=${run} filter=${{ search, state }} chosen=${call} />`
          : html`<${Members} phase=${root} run=${run} chosen=${call} />`
      }
    </div>
  `;
}
