import { path, useApi } from "../api.js";
import { baseName, cost, moment } from "../format.js";
import { asText, isObject } from "../json.js";
import { html, useEffect, useRef } from "../lib.js";
import { Facts, Failure, Section, Status, Value, Waiting } from "../parts/basics.js";
import { adjust, here, runLink } from "../route.js";
import { CallActions } from "./actions.js";
import { callTime } from "./elapsed.js";
import { LogLine } from "./logs.js";
import { CallRow } from "./tree.js";

const MODELS = ["agent", "coder", "turn"];
const LAST_LINES = 200;

export function CallPanel({ run, id, canAct }) {
  const { data: call, error } = useApi(run.address + path`/calls/${id}`, { version: run.version });
  const panel = useRef();
  // A call that is superseded while it is open gives way to the one that ran in its place.
  const watched = useRef();
  useEffect(() => {
    if (call && !call.superseded) watched.current = call.id;
    else if (call?.replaced_by && watched.current === call.id) adjust({ call: call.replaced_by });
  }, [call]);
  useEffect(() => {
    const opener = document.activeElement;
    panel.current.focus({ preventScroll: true });
    return () => opener.focus({ preventScroll: true });
  }, [id]);
  return html`
    <aside class="panel" ref=${panel} tabindex="-1" aria-label="Call">
      <header>
        <h2 class="clipped">${call?.label || call?.name}</h2>
        ${call && html`<${Status} state=${call.state} />`}${call?.superseded && html`<span class="tag">superseded</span>`}
        <span class="grow" /><a class="button" href=${here({ call: null })} data-escape>Close</a>
      </header>
      ${call ? html`<${Call} key=${id} run=${run} call=${call} canAct=${canAct} />` : html`<${Waiting} error=${error} />`}
    </aside>
  `;
}

// What a model was asked, without the parts that only serve the call's key.
function request({ conversation, last_attempt, tools, ...said }) {
  const listed = Array.isArray(tools)
    ? tools.map((tool) => (Array.isArray(tool) ? `${tool[0]}: ${tool[1]}` : asText(tool))).join("\n")
    : tools;
  return Object.fromEntries(
    Object.entries({ ...said, tools: listed }).filter(([, value]) => value && asText(value) !== "{}"),
  );
}

function Call({ run, call, canAct }) {
  const isModel = MODELS.includes(call.kind);
  const facts = {
    Call: `${call.id} · ${call.kind}`,
    Phase: call.phase.join(" / "),
    Source: call.source && html`<code title=${call.source}>${baseName(call.source)}</code>`,
    "Ran in": call.inherited && run.fork && html`<a href=${runLink(run.fork.source)}>${run.fork.source}</a>, before the fork`,
    Started: call.started && moment(call.started),
    Duration: callTime(call),
    "Times out": call.due && moment(call.due),
    Cost: cost(call.usage),
    [call.superseded ? "Superseded" : "Why it ran"]: call.reason,
    "Replaced by": call.replaced_by && html`<a href=${here({ call: call.replaced_by })}>call ${call.replaced_by}</a>`,
    After: call.causes.length > 0 && call.causes.map((id) => html`<a href=${here({ call: id })}>call ${id}</a> `),
    Child:
      call.kind === "spawn" && call.state === "success" && html`<a href=${runLink(call.result)}>${call.result}</a>`,
  };
  const given = Object.entries(isModel ? request(call.arguments) : call.arguments);
  const reply = (each) =>
    html`<p>${each.verb}${each.by && ` by ${each.by}`}, ${moment(each.at)}${each.comment && `: ${each.comment}`}${each.refusal && ` (refused: ${each.refusal})`}</p>`;
  const section = (title, items, render) =>
    items.length > 0 && html`<${Section} title=${title}>${items.map(render)}<//>`;
  return html`
    ${canAct && !call.superseded && html`<${CallActions} run=${run} call=${call} />`}
    <${Facts} facts=${facts} />
    ${call.error && html`<${Failure} error=${call.error} />`}
    ${section(isModel ? "Request" : "Arguments", given, ([name, value]) => html`<small class="muted">${name}</small><${Value} value=${value} />`)}
    ${call.state === "success" && html`<${Section} title="Result">${isModel && isObject(call.result) && "text" in call.result ? html`<${Turn} turn=${call.result} />` : html`<${Value} value=${call.result} />`}<//>`}
    ${call.turns.length > 1 && html`<${Section} title="Turns and tools"><div class="card">${call.turns.map((turn) => html`<${CallRow} call=${turn} chosen=${call.id} />`)}</div><//>`}
    ${section("Earlier tries", call.failed_tries, ({ at, error }, index) => html`<small class="muted">Try ${index + 1}, ${moment(at)}</small><${Failure} error=${error} />`)}
    ${section("Replies", call.replies, reply)}
    ${section(call.logs.length > LAST_LINES ? `The last ${LAST_LINES} log lines` : "Log", call.logs.slice(-LAST_LINES), (line) => html`<${LogLine} line=${line} />`)}
  `;
}

const toolCall = (call) => (Array.isArray(call) ? `${call[1]}(${call[2]})` : asText(call));

const Turn = ({ turn }) => html`
  ${turn.text && html`<${Value} value=${turn.text} />`}
  ${turn.tool_calls && html`<small class="muted">tool calls</small><${Value} value=${turn.tool_calls.map(toolCall).join("\n")} />`}
  ${turn.problem && html`<small class="muted">why it did not fit the schema</small><${Value} value=${turn.problem} />`}
`;
