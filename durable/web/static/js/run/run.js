import { path, useApi } from "../api.js";
import { dollars, duration, moment, number, saving, sum } from "../format.js";
import { html } from "../lib.js";
import { Facts, Failure, Problem, Section, Status, Value, Waiting } from "../parts/basics.js";
import { Questions } from "../parts/question.js";
import { here, runLink } from "../route.js";
import { RunActions } from "./actions.js";
import { CallPanel } from "./call.js";
import { Causes, Nodes } from "./causes.js";
import { Changes } from "./changes.js";
import { elapsed } from "./elapsed.js";
import { Logs } from "./logs.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

const TABS = {
  nodes: ["Nodes", Nodes],
  calls: ["Calls", Tree],
  timeline: ["Timeline", Timeline],
  causes: ["Causes", Causes],
  changes: ["What changed", Changes],
  logs: ["Logs", Logs],
  details: ["Details", Details],
};

export function Run({ id, query, can }) {
  const address = path`/runs/${id}`;
  const { data, error } = useApi(address, { every: 700 });
  // An answer is no record until the run has woken to it, so the run's version may not tell of it.
  const questions = useApi(data?.questions > 0 && `${address}/questions`, { every: 2000, version: data?.version }).data;
  if (!data) return html`<div class="page"><${Waiting} error=${error} /></div>`;
  const run = { ...data, address };
  const tabs = Object.keys(TABS).filter((name) => name !== "nodes" || run.is_graph);
  const tab = tabs.includes(query.tab) ? query.tab : tabs[0];
  const own = run.attempts.slice(run.fork?.attempts);
  const ended = own.at(-1)?.ended;
  const facts = {
    Workflow: run.workflow,
    "Forked from": run.fork && html`<a href=${runLink(run.fork.source)}>${run.fork.source}</a>`,
    Started: moment(run.created),
    Duration: run.held || run.status === "waiting" ? elapsed(run.created) : ended && duration(ended - run.created),
    Calls: number(sum(run.states)),
    Tokens: run.usage.tokens && number(run.usage.tokens),
    Cost: run.usage.usd && dollars(run.usage.usd),
    Attempts: own.length > 1 && number(own.length),
    "Saved by replay": run.saved && html`<a class="good" href=${here({ tab: "changes" })}>${saving(run.saved)}</a>`,
  };
  return html`
    <div class="split">
      <div class="page">
        <header>
          <h1><a class="muted" href="#/runs">Runs</a><span class="muted"> / </span>${run.id}</h1>
          <${Status} state=${run.status} />
          <span class="grow" />
          ${can("write") && html`<${RunActions} run=${run} />`}
        </header>
        <${Problem} error=${error} />
        <${Facts} facts=${facts} kind="stats card" />
        ${run.reason && html`<div class="notice">${run.status === "waiting" && "Waiting "}${run.reason}</div>`}
        ${run.error && html`<${Failure} error=${run.error} />`}
        ${questions && html`<${Questions} questions=${questions.questions} />`}
        <nav class="tabs" aria-label="Views">
          ${tabs.map((name) => html`<a href=${here({ tab: name })} aria-current=${name === tab ? "page" : null}>${TABS[name][0]}</a>`)}
        </nav>
        ${
          run.status === "success" &&
          tab === tabs[0] &&
          html`
          <div class="result"><${Section} title="Result"><${Value} value=${run.result} /><//></div>
        `
        }
        <${TABS[tab][1]} run=${run} query=${query} />
      </div>
      ${query.call && html`<${CallPanel} run=${run} id=${query.call} canAct=${can("write")} />`}
    </div>
  `;
}

function Details({ run }) {
  const link = (id) => html`<a href=${runLink(id)}>${id}</a> `;
  const { tokens, usd } = run.limits;
  const facts = {
    File: run.target,
    Directory: run.directory,
    Model: run.model,
    Queue: run.queue,
    Limits: [tokens != null && `${number(tokens)} tokens`, usd != null && dollars(usd)].filter(Boolean).join(", "),
    Deadline: run.deadline && moment(run.deadline),
    Restarts: run.restarts,
    Parent: run.parent && link(run.parent),
    Children: run.children.length > 0 && [
      run.children.slice(0, 200).map(link),
      run.children.length > 200 && "… (the rest are under Calls)",
    ],
  };
  const attempt = (each, index) => html`
    <tr>
      <td>Attempt ${index + 1} ${index < run.fork?.attempts && html`<span class="tag">before the fork</span>`}</td><td><${Status} state=${each.status} /></td><td>${moment(each.started)}</td>
      <td class="right">${each.ended ? duration(each.ended - each.started) : run.held && each === run.attempts.at(-1) && elapsed(each.started)}</td><td class="wide muted" title=${each.reason}>${each.reason}</td>
    </tr>
  `;
  return html`
    <div class="card padded">
      <${Facts} facts=${facts} />
      <${Section} title="Arguments"><${Value} value=${run.arguments} /><//>
    </div>
    ${run.attempts.length > 0 && html`<div class="card scrolls"><table><tbody>${run.attempts.map(attempt)}</tbody></table></div>`}
  `;
}
