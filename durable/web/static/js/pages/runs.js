import { useApi, withQuery } from "../api.js";
import { ago, dollars, duration, moment, now, number, saving } from "../format.js";
import { html } from "../lib.js";
import { Choice, Empty, Problem, Search, Status, Waiting } from "../parts/basics.js";
import { adjust, go, here, runLink } from "../route.js";

const STATUSES = "running waiting queued paused blocked interrupted success failed cancelled".split(" ");
const GOING = ["running", "waiting"];

export function Runs({ query: { search, status, workflow, cursor }, can }) {
  const { data, error } = useApi(withQuery("/runs", { search, status, workflow, cursor }), {
    every: 1000,
    sticky: true,
  });
  const offered = useApi(data && "/workflows", { minor: true }).data?.workflows ?? [];
  const runs = data?.runs ?? [];
  const resting = runs.filter((run) => run.status !== "running");
  const savings = useApi(resting.length > 0 && withQuery("/savings", { id: resting.map((run) => run.id) }), {
    version: String(resting.map((run) => run.updated)),
    sticky: true,
    minor: true,
  }).data;
  const names = new Set(
    [workflow, ...offered.map((each) => each.name), ...runs.map((run) => run.workflow)].filter(Boolean),
  );
  const filter = (name) => (value) => adjust({ [name]: value, cursor: null });
  return html`
    <div class="page">
      <header>
        <h1>Runs</h1>
        ${can("write") && offered.length > 0 && html`<a class="button primary" href="#/workflows">Start a run</a>`}
      </header>
      <div class="row">
        <${Search} label="Search by id or workflow" value=${search} onChange=${filter("search")} />
        <${Choice} label="Any status" value=${status} options=${STATUSES} onChange=${filter("status")} />
        <${Choice} label="Any workflow" value=${workflow} options=${[...names].sort()} onChange=${filter("workflow")} />
      </div>
      ${data ? html`<${Problem} error=${error} />` : html`<${Waiting} error=${error} />`}
      ${
        data &&
        html`
        <div class="card scrolls">
          ${
            runs.length
              ? html`<${Table} runs=${runs} savings=${new Map(Object.entries(savings ?? {}))} />`
              : search || status || workflow || cursor
                ? html`<${Empty} title="No run matches"><a href="#/runs">Show all runs</a><//>`
                : html`<${Empty} title="No runs yet">One shows here as soon as it starts: <code>durable run flow.py</code><//>`
          }
        </div>
      `
      }
      ${
        (cursor || data?.next) &&
        html`
        <div class="pager">
          <button disabled=${!cursor} onClick=${() => go(here({ cursor: null }))}>Newest</button>
          <button disabled=${!data?.next} onClick=${() => go(here({ cursor: data.next }))}>Older</button>
        </div>
      `
      }
    </div>
  `;
}

function Table({ runs, savings }) {
  const row = (run) => html`
    <tr key=${run.id}>
      <td><${Status} state=${run.status} /></td>
      <td class="wide"><a class="covers" href=${runLink(run.id)} title=${run.id} data-step>${run.id}</a></td>
      <td class="wide muted">${run.workflow}</td>
      <td class="right">${duration((GOING.includes(run.status) ? now() : run.updated) - run.created)}</td>
      <td class="right">${number(run.calls)}</td>
      <td class="right">${run.tokens ? number(run.tokens) : ""}</td>
      <td class="right">${run.usd ? dollars(run.usd) : ""}</td>
      <td class="right good">${savings.get(run.id) && saving(savings.get(run.id))}</td>
      <td class="right muted" onPointerEnter=${({ target }) => (target.title = moment(run.updated))}>${ago(run.updated)}</td>
    </tr>
  `;
  const heads = ["Status", "Run", "Workflow", "Duration", "Calls", "Tokens", "Cost", "Saved by replay", "Updated"];
  return html`
    <table>
      <thead><tr>${heads.map((head, index) => html`<th class=${index > 2 ? "right" : ""}>${head}</th>`)}</tr></thead>
      <tbody>${runs.map(row)}</tbody>
    </table>
  `;
}
