import { useApi, withQuery } from "../api.js";
import { cost, moment, number, sum } from "../format.js";
import { html, useState } from "../lib.js";
import { Dot, Empty, Pager, Status, Waiting } from "../parts/basics.js";
import { adjust, here } from "../route.js";
import { differences } from "./difference.js";
import { callTime } from "./elapsed.js";

const SIZE = 50;
const VERDICTS = {
  reused: "reused",
  again: "ran again",
  new: "new",
  removed: "removed",
  unreached: "not reached",
  unfinished: "unfinished",
};

export function Changes({ run, query }) {
  if (run.attempts.length < 2) {
    return html`<div class="card"><${Empty} title="Nothing to compare yet">Edit the workflow and resume this run. What was reused, what ran again and why will show here.<//></div>`;
  }
  const after = Number(query.after ?? run.attempts.length);
  const before = Number(query.before ?? after - 1);
  const choice = (name, value, from, to) => html`
    <select aria-label="The attempt ${name}" value=${value}
      onChange=${({ target }) => adjust(name === "after" ? { after: target.value, before: Math.min(before, target.value - 1) } : { before: target.value })}>
      ${run.attempts.slice(from - 1, to).map((each, index) => html`<option value=${from + index}>Attempt ${from + index}${from + index <= run.fork?.attempts ? " (before the fork)" : ""} · ${each.status} · ${moment(each.started)}</option>`)}
    </select>
  `;
  return html`
    <div class="row">${choice("before", before, 1, after - 1)}<span class="muted">→</span>${choice("after", after, 2)}</div>
    <${Comparison} key="${before} ${after}" run=${run} attempts=${{ before, after }} />
  `;
}

function Comparison({ run, attempts }) {
  const [{ offset, reused }, setView] = useState({ offset: 0, reused: sum(run.states) <= SIZE });
  const { data, error } = useApi(withQuery(`${run.address}/changes`, { ...attempts, reused, offset, limit: SIZE }), {
    version: run.version,
    sticky: true,
  });
  if (!data) return html`<${Waiting} error=${error} />`;
  const verdicts = Object.keys(VERDICTS).filter((verdict) => data.counts[verdict]);
  const inputs = differences(data.arguments.before, data.arguments.after, (name) => `The run's argument ${name}`);
  const { first } = data;
  return html`
    <div class="card padded">
      <div class="row">
        ${verdicts.map((verdict) => html`<${Status} state=${verdict} text="${number(data.counts[verdict])} ${VERDICTS[verdict]}" />`)}
        <span class="grow" />
        ${cost(data.saved) && html`<span>Saved <b class="good">${cost(data.saved)}</b></span>`}
        ${cost(data.spent) && html`<span>Spent <b>${cost(data.spent)}</b></span>`}
      </div>
      <div class="shares">${verdicts.map((verdict) => html`<i data-state=${verdict} style=${{ flexGrow: data.counts[verdict] }} />`)}</div>
      ${!first && html`<p class="muted">No call changed: nothing ran, and nothing was paid for.</p>`}
      ${inputs}
    </div>
    ${
      first &&
      html`
      <section class="card padded first-change" aria-label="First change">
        <h3>First change</h3>
        <p><code><b>${(first.after ?? first.before).title}</b></code> <${Status} state=${first.verdict} text=${VERDICTS[first.verdict]} /></p>
        <${CallDifference} run=${run} row=${first} attempts=${attempts} />
      </section>
    `
    }
    <div class="card">
      <div class="pair heading">
        <b>Attempt ${attempts.before}</b>
        <label class="tick"><input type="checkbox" checked=${reused} onChange=${() => setView({ offset: 0, reused: !reused })} />Show reused</label>
        <b>Attempt ${attempts.after}</b>
      </div>
      ${data.rows.map((row) => html`<${Pair} key="${row.before?.id} ${row.after?.id}" run=${run} row=${row} attempts=${attempts} />`)}
      <${Pager} offset=${offset} size=${SIZE} total=${data.total} onChange=${(offset) => setView({ offset, reused })} />
    </div>
  `;
}

function Pair({ run, row, attempts }) {
  const [isOpen, setOpen] = useState(false);
  const side = (call) => html`
    <span class="row">
      ${call && html`<${Dot} state=${call.state} /><code class="clipped grow">${call.title}</code><span class="muted">${cost(call.usage) || callTime(call)}</span>`}
    </span>
  `;
  return html`
    <button class="pair" data-verdict=${row.verdict} aria-expanded=${isOpen} title=${row.reason} onClick=${() => setOpen(!isOpen)} data-step>
      ${side(row.before)}<${Status} state=${row.verdict} text=${VERDICTS[row.verdict]} />${side(row.after)}
    </button>
    ${isOpen && html`<div class="padded opened"><${CallDifference} run=${run} row=${row} attempts=${attempts} /></div>`}
  `;
}

function outcome(call) {
  if (call?.error) return { error: `${call.error.type}: ${call.error.message}` };
  if (call?.state !== "success") return {};
  const isPlainAnswer = call.turns.length > 0 && String(Object.keys(call.result ?? {})) === "text";
  return isPlainAnswer ? { answer: call.result.text } : { result: call.result };
}

// Without the excerpt of a changed argument, since the whole difference follows.
function sentence(reason) {
  const brief = reason.replace(/ changed: .* -> .*$/s, " changed") || "its recorded result was used, and nothing ran";
  return `${brief[0].toUpperCase()}${brief.slice(1)}.`;
}

function CallDifference({ run, row, attempts }) {
  const [before, after] = ["before", "after"].map((side) =>
    useApi(row[side] && `${run.address}/calls/${row[side].id}?attempt=${attempts[side]}`, {
      version: `${row[side]?.state} ${row[side]?.ended}`,
    }),
  );
  if ((row.before && !before.data) || (row.after && !after.data))
    return html`<${Waiting} error=${before.error ?? after.error} />`;
  const results = differences(outcome(before.data), outcome(after.data));
  const link = (side) => row[side] && html`<a href=${here({ call: row[side].id })}>Open call ${row[side].id}</a>`;
  return html`
    <p>${sentence(row.reason)}</p>
    ${differences(before.data?.arguments, after.data?.arguments)}${results}
    ${row.verdict === "again" && !results.length && html`<p class="muted">It gave the same result.</p>`}
    <div class="row">${row.before?.id !== row.after?.id && link("before")}<span class="grow" />${link("after")}</div>
  `;
}
