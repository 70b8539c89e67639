import { useApi } from "../api.js";
import { html } from "../lib.js";
import { Dot, Waiting } from "../parts/basics.js";
import { Canvas } from "../parts/canvas.js";
import { here } from "../route.js";
import { callTime } from "./elapsed.js";
import { NoCalls, useCalls } from "./tree.js";

const SIZE = 100;
const MOST_NODES = 400;

const box = (call, chosen, state, title, note) => html`
  <a href=${call == null ? null : here({ call })} aria-current=${(call != null && String(call) === chosen) || null} title=${title} data-step>
    <span class="row"><${Dot} state=${state} /><b class="clipped">${title}</b></span>
    <small class="clipped muted">${note}</small>
  </a>
`;

export function Causes({ run, query }) {
  const { calls, error, pager } = useCalls(run, {}, SIZE);
  if (!calls) return html`<${Waiting} error=${error} />`;
  if (!calls.length) return html`<${NoCalls} />`;
  const nodes = calls.map((call) => ({
    id: call.id,
    body: box(
      call.id,
      query.call,
      call.state,
      call.title,
      [call.phase.join(" / "), callTime(call)].filter(Boolean).flatMap((part, index) => (index ? [" · ", part] : part)),
    ),
  }));
  const edges = calls.flatMap((call) => call.causes.map((from) => ({ from, to: call.id })));
  return html`
    <p class="muted">An arrow leads to a call from the latest result that the workflow had when it made that call.</p>
    <div class="card tall"><${Canvas} key=${calls[0].id} nodes=${nodes} edges=${edges} direction="LR" /></div>
    ${pager}
  `;
}

function* flattened(nodes, around) {
  for (const node of nodes) {
    yield { ...node, around };
    for (const [name, branch] of Object.entries(node.branches)) yield* flattened(branch, { key: node.key, name });
  }
}

export function Nodes({ run, query }) {
  const { data, error } = useApi(`${run.address}/nodes`, { version: run.version });
  if (!data) return html`<${Waiting} error=${error} />`;
  const all = [...flattened(data.nodes)];
  const shown = all.slice(0, MOST_NODES);
  const nodes = shown.map((node) => ({
    id: node.key,
    body: box(
      node.calls.at(-1),
      query.call,
      node.state,
      node.title || node.key,
      [node.around?.name, node.type, node.note || node.state].filter(Boolean).join(" · "),
    ),
  }));
  const edges = shown.flatMap(({ key, needs, around }) =>
    around && !needs.length
      ? [{ from: around.key, to: key, kind: "implied" }]
      : needs.map((from) => ({ from, to: key })),
  );
  return html`
    ${all
      .filter((node) => node.token)
      .slice(0, 20)
      .map(
        (node) =>
          html`<div class="notice"><b>${node.key}</b> is suspended. Its token is <code>${node.token}</code></div>`,
      )}
    ${all.length > shown.length && html`<p class="muted">These are the first ${MOST_NODES} of ${all.length} nodes. Calls has them all.</p>`}
    <div class="card tall"><${Canvas} nodes=${nodes} edges=${edges} /></div>
  `;
}
