import { isObject, withKey } from "../json.js";
import { html, useState } from "../lib.js";
import { isKey } from "../mentions.js";
import { Choice, Problem, Section } from "../parts/basics.js";
import { Field, useRefusal } from "../parts/form.js";
import * as model from "./model.js";

const TERMS = {
  title: { type: "string", format: "fixed" },
  when: { type: "string", format: "expression", description: "The node is skipped unless this holds." },
  join: { enum: ["all", "any"], default: "all", description: "Whether all of its needs must have run, or any." },
  retry: { type: "integer", format: "fixed", description: "How many tries in all." },
  timeout: { type: "number", format: "fixed", description: "In seconds." },
};
const OF_A_GRAPH = {
  description: { type: "string", format: "fixed" },
  input: {
    type: "object",
    format: "json-schema",
    description: "A JSON Schema. The form that starts a run is made from it.",
  },
  synchronous: { type: "boolean", default: false, description: "A synchronous graph may have no node that waits." },
};
const OUTPUT = { output: { description: "Its result. By default, that of the last node." } };

function set(object, name, value) {
  if (value === undefined) delete object[name];
  else object[name] = value;
}

const fields = (schemas, values, onChange, context) =>
  Object.entries(schemas).map(
    ([name, schema]) => html`
    <${Field} key=${name} schema=${schema} label=${name} value=${values?.[name]} onChange=${(value) => onChange(name, value)} context=${context} at=${[name]} />
  `,
  );

export function GraphForm({ graph: { data, trail, block, types, problems, edit } }) {
  const context = {
    variables: model.variablesFor(data, trail, null, types),
    problems: trail.length ? [] : problems.filter((each) => !each.node),
  };
  return html`
    <header><h2>${trail.length ? `Branch ${trail.at(-1)[1]}` : "Graph"}</h2></header>
    ${fields(trail.length ? OUTPUT : { ...OF_A_GRAPH, ...OUTPUT }, block, (name, value) => edit((inner) => set(inner, name, value)), context)}
  `;
}

export function NodeForm({ graph }) {
  const { data, trail, block, key, types, edit } = graph;
  const node = model.nodesOf(block).get(key);
  const type = types.get(node.type);
  const problems = graph.problems.filter((problem) => problem.node === key);
  const context = { root: type?.config, variables: model.variablesFor(data, trail, key, types), problems };
  const change = (name, value) => edit((inner) => (inner.nodes[key] = withKey(node, name, value)));
  const hasField = ({ field }) => ["config", ...Object.keys(TERMS)].includes(field.split(".")[0]);
  return html`
    <header>
      <h2 class="clipped grow">${type?.title ?? String(node.type)}</h2>
      <button data-once onClick=${() => edit((inner) => model.remove(inner, key))}>Remove node</button>
    </header>
    ${type?.description && html`<p class="muted">${type.description.split("\n\n")[0]}</p>`}
    ${problems.filter((problem) => !hasField(problem)).map((problem) => html`<${Problem} error=${problem} />`)}
    <${Key} graph=${graph} />
    <${Field} schema=${type?.config} value=${node.config} onChange=${(value) => change("config", value)} required context=${context} at=${["config"]}
      label=${type ? "" : "config"} />
    <${Needs} graph=${graph} node=${node} context=${context} />
    ${type?.branches?.length !== 0 && html`<${Branches} graph=${graph} node=${node} fixed=${type?.branches} />`}
    <details open=${Object.keys(TERMS).some((name) => name in node)}>
      <summary>More settings</summary>
      <div class="stack">${fields(TERMS, node, change, context)}</div>
    </details>
  `;
}

function Key({ graph: { data, trail, key, setData, select } }) {
  const [{ text, wrong }, setTyped] = useState({ text: key });
  useRefusal(!!wrong);
  function rename() {
    if (text === key) return;
    if (!isKey(text)) return setTyped({ text, wrong: "A key has only letters, digits, _ and -." });
    if ([...model.everyNode(data)].some((each) => each.key === text))
      return setTyped({ text, wrong: "Another node has this key." });
    setData(model.renamed(data, trail, key, text));
    select(text);
  }
  return html`
    <label class="field">key
      <input class="code" value=${text} aria-invalid=${!!wrong} onInput=${({ target }) => setTyped({ text: target.value })} onChange=${rename} />
      ${wrong && html`<small class="wrong" role="alert">${wrong}</small>`}
    </label>
  `;
}

function Needs({ graph: { block, key, edit }, node, context }) {
  const needs = model.needsOf(node);
  const taken = new Set([...model.downstream(block, key), ...needs.map(model.keyOf)]);
  const free = [...model.nodesOf(block).keys()].filter((other) => !taken.has(other));
  const row = (need, index) => {
    const from = model.keyOf(need);
    const setWhen = (when) =>
      edit((inner) =>
        model.setNeeds(inner.nodes[key], needs.with(index, when === undefined ? from : { node: from, when })),
      );
    return html`
      <fieldset key=${from}>
        <div class="row">
          <code class="grow">${from}</code>
          <button class="link" data-once aria-label="Disconnect ${from}" onClick=${() => edit((inner) => model.disconnect(inner.nodes[key], from))}>Disconnect</button>
        </div>
        <${Field} schema=${{ type: "string", format: "expression" }} label="only if" value=${isObject(need) ? need.when : undefined}
          onChange=${setWhen} context=${{ variables: context.variables }} />
      </fieldset>
    `;
  };
  if (!needs.length && !free.length) return null;
  return html`
    <${Section} title="Comes after">
      ${needs.map(row)}
      ${free.length > 0 && html`<${Choice} label="Connect a node…" options=${free} onChange=${(from) => edit((inner) => model.connect(inner, from, key))} />`}
    <//>
  `;
}

function Branches({ graph: { trail, key, edit, select }, node, fixed }) {
  const present = new Map(model.branchesOf(node));
  const open = (name) => select(null, [...trail, [key, name]]);
  const row = (name) => html`
    <div class="row">
      <a class="button grow" role="button" tabindex="0" onClick=${() => open(name)} onKeyDown=${(event) => event.key === "Enter" && open(name)}>
        Open ${name} (${model.nodesOf(present.get(name)).size})
      </a>
      ${present.has(name) && html`<button class="link" data-once aria-label="Remove ${name}" onClick=${() => edit((inner) => delete inner.nodes[key].branches[name])}>Remove</button>`}
    </div>
  `;
  return html`
    <${Section} title="Branches">
      ${[...new Set([...(fixed ?? []), ...present.keys()])].map(row)}
      ${!fixed && html`<input aria-label="New branch" placeholder="A new branch's name, then Enter" onKeyDown=${({ key, target }) => key === "Enter" && target.value && open(target.value)} />`}
    <//>
  `;
}
