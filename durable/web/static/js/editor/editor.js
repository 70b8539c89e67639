import { api, useAction, useApi } from "../api.js";
import { baseName, count } from "../format.js";
import { html, useState } from "../lib.js";
import { Problem, Status, toast, Waiting } from "../parts/basics.js";
import { Refusals } from "../parts/form.js";
import { StartDialog } from "../parts/start.js";
import { Board, Palette } from "./board.js";
import { useDraft } from "./draft.js";
import { GraphForm, NodeForm } from "./inspector.js";
import { blockAt, edited, everyNode, freeKey, nodesOf } from "./model.js";

// Text that cannot be read is not in the draft, so saving or leaving its form would lose it.
const onceReadable =
  (step) =>
  (...given) => {
    const unreadable = [...document.querySelectorAll(".editor aside textarea")].find((box) => box.validity.customError);
    return unreadable ? void unreadable.reportValidity() : step(...given);
  };

export function Editor({ name, can }) {
  const canWrite = can("write");
  const file = useDraft(name, canWrite);
  const { data: palette, error: typesError } = useApi("/node-types");
  const [place, setPlace] = useState({ trail: [], key: null });
  const [showsSource, setShowsSource] = useState(false);
  const [starting, setStarting] = useState(null);
  const [refused, setRefused] = useState(0);
  const { act, busy, error } = useAction();
  if (!file.draft || !palette) return html`<div class="page"><${Waiting} error=${file.error ?? typesError} /></div>`;

  const { data, text, problems, ahead } = file.draft;
  const types = new Map(palette.types.map((type) => [type.type, type]));
  // An undo, or an edit of the source, may have taken the place away.
  const trail = place.trail.every(([key], depth) => nodesOf(blockAt(data, place.trail.slice(0, depth))).has(key))
    ? place.trail
    : [];
  const key = nodesOf(blockAt(data, trail)).has(place.key) ? place.key : null;
  const graph = {
    data,
    trail,
    key,
    types,
    problems,
    canWrite,
    block: blockAt(data, trail),
    setData: file.setData,
    edit: (change) => file.setData(edited(data, trail, change)),
    select: onceReadable((key, to = trail) => setPlace({ trail: to, key })),
  };

  function add(type) {
    const added = freeKey(data, type);
    graph.edit((block) => (block.nodes[added] = { type }));
    graph.select(added);
  }
  const save = () => act(() => file.save().then(() => toast("Saved.")));
  const run = () =>
    act(async () => {
      await file.save();
      setStarting((await api("/workflows")).workflows.find((each) => each.name === name));
    });
  const view = (title, isSource) => html`
    <button aria-pressed=${showsSource === isSource} onClick=${onceReadable(() =>
      file
        .settle()
        .catch(() => {})
        .then(() => setShowsSource(isSource)))}>${title}</button>
  `;
  const isSource = showsSource || !data;
  return html`
    <div class="editor">
      <header>
        <h1><a class="muted" href="#/workflows">Workflows</a><span class="muted"> / </span>${name}</h1>
        <code class="muted" title=${file.disk.file}>${baseName(file.disk.file)}${file.isDirty && " · unsaved"}</code>
        ${canWrite && (ahead || text !== "" || refused > 0) && html`<${Verdict} isChecking=${ahead} problems=${problems.length + refused} />`}
        <span class="grow" />
        <span class="segments">${view("Canvas", false)}${view("Source", true)}</span>
        ${
          canWrite &&
          html`
          <button disabled=${!file.past.length} onClick=${file.undo}>Undo</button>
          <button disabled=${busy || !file.isDirty} onClick=${onceReadable(save)}>Save</button>
          <button class="primary" disabled=${busy || (!ahead && problems.length > 0)} onClick=${onceReadable(run)}>${file.isDirty ? "Save and run" : "Run"}</button>
        `
        }
      </header>
      <${Problem} error=${error ?? file.error} />
      ${
        error?.status === 409 &&
        html`
        <div class="notice row">Your version is under Source, to copy from.<button data-once onClick=${() => act(file.load)}>Discard it and load the file</button></div>
      `
      }
      <div class="workbench">
        ${
          isSource
            ? html`<textarea class="source code" aria-label="Source" spellcheck=${false} readonly=${!canWrite} value=${text.replaceAll("\r\n", "\n")}
              onInput=${({ target }) => (setShowsSource(true), file.setText(file.disk.text.includes("\r\n") ? target.value.replaceAll("\n", "\r\n") : target.value))} />`
            : html`
              ${canWrite && html`<${Palette} graph=${graph} onAdd=${onceReadable(add)} />`}
              <${Board} graph=${graph} />
              <aside class="panel" aria-label="Settings">
                <fieldset class="plain" disabled=${!canWrite}>
                  <${Refusals.Provider} value=${setRefused}>
                    ${key === null ? html`<${GraphForm} key=${String(trail)} graph=${graph} />` : html`<${NodeForm} key=${key} graph=${graph} />`}
                  <//>
                </fieldset>
              </aside>
            `
        }
      </div>
      ${problems.length > 0 && text !== "" && html`<${Problems} graph=${graph} />`}
      ${starting && html`<${StartDialog} workflow=${starting} onClose=${() => setStarting(null)} />`}
    </div>
  `;
}

function Verdict({ isChecking, problems }) {
  if (isChecking) return html`<${Status} state="pending" text="checking" />`;
  return html`<${Status} state=${problems ? "failed" : "success"} text=${problems ? count(problems, "problem") : "valid"} />`;
}

function Problems({ graph }) {
  function show({ node }) {
    const found = [...everyNode(graph.data)].find(({ key }) => key === node);
    graph.select(found?.key ?? null, found?.trail ?? []);
  }
  const line = (problem) => html`
    <button class="line" onClick=${() => show(problem)}>
      <span class="muted">${problem.line && `line ${problem.line}`}</span>
      <b>${[problem.node, problem.field].filter(Boolean).join(" · ")}</b><span class="bad">${problem.message}</span>
    </button>
  `;
  return html`<div class="problems" role="group" aria-label="Problems">${graph.problems.slice(0, 100).map(line)}</div>`;
}
