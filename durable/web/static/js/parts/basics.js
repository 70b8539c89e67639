import { useAction } from "../api.js";
import { number } from "../format.js";
import { asText } from "../json.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../lib.js";

const CLIPPED_AT = 20000;

export const Status = ({ state, text = state }) => html`<span class="status" data-state=${state}>${text}</span>`;
export const Dot = ({ state }) =>
  html`<i class="dot" data-state=${state} role="img" aria-label=${state} title=${state} />`;
export const Problem = ({ error }) => (error ? html`<div class="problem" role="alert">${error.message}</div>` : null);
export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2><p>${children}</p></div>`;
export const Waiting = ({ error }) =>
  error ? html`<${Problem} error=${error} />` : html`<p class="loading">Loading…</p>`;
export const Section = ({ title, children }) => html`<section><h3>${title}</h3>${children}</section>`;

export function Facts({ facts, kind = "facts" }) {
  const given = Object.entries(facts).filter(([, value]) => value);
  return html`<dl class=${kind}>${given.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function Value({ value }) {
  const [isWhole, setWhole] = useState(false);
  const text = useMemo(() => asText(value) || '""', [value]);
  const isClipped = !isWhole && text.length > CLIPPED_AT;
  return html`
    <pre class="value" tabindex="0">${isClipped ? `${text.slice(0, CLIPPED_AT)}…` : text}</pre>
    ${isClipped && html`<button class="link" onClick=${() => setWhole(true)}>Show all ${number(text.length)} characters</button>`}
  `;
}

export const Failure = ({ error }) => html`
  <div class="problem">
    <b>${error.type}</b>: ${error.message.slice(0, 2000)}
    ${error.traceback && html`<details><summary>Traceback</summary><${Value} value=${error.traceback} /></details>`}
  </div>
`;

export function Pager({ offset, size, total, onChange }) {
  if (total <= size && !offset) return null;
  const last = Math.max(Math.floor((total - 1) / size) * size, 0);
  const button = (text, to) => html`<button disabled=${to === offset} onClick=${() => onChange(to)}>${text}</button>`;
  return html`
    <div class="pager">
      <span>${number(Math.min(offset + 1, total))}–${number(Math.min(offset + size, total))} of ${number(total)}</span>
      ${button("First", 0)}${button("Previous", Math.max(offset - size, 0))}
      ${button("Next", Math.min(offset + size, last))}${button("Last", last)}
    </div>
  `;
}

export function Search({ value = "", label, onChange }) {
  const [text, setText] = useState(value);
  useEffect(() => setText(value), [value]);
  useEffect(() => {
    const timer = setTimeout(() => text !== value && onChange(text), 200);
    return () => clearTimeout(timer);
  }, [text]);
  return html`<input type="search" aria-label=${label} placeholder=${label} value=${text} onInput=${(e) => setText(e.target.value)} />`;
}

export const Choice = ({ label, value = "", options, onChange }) => html`
  <select aria-label=${label} value=${value} onChange=${(event) => onChange(event.target.value)}>
    <option value="">${label}</option>
    ${options.map((option) => html`<option value=${option}>${option}</option>`)}
  </select>
`;

// `onSubmit` gets the form's named fields. The dialog stays open, with the error, if it throws.
export function Dialog({ title, verb, danger, onSubmit, onClose, children }) {
  const dialog = useRef();
  const { act, busy, error } = useAction();
  useLayoutEffect(() => dialog.current.showModal(), []);
  function submit(event) {
    event.preventDefault();
    act(async () => {
      await onSubmit(Object.fromEntries(new FormData(event.target)));
      dialog.current?.close();
    });
  }
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
      <form onSubmit=${submit}>
        <h2>${title}</h2>
        ${children}
        <${Problem} error=${error} />
        <div class="buttons">
          <button type="button" onClick=${() => dialog.current.close()}>Close</button>
          <button class=${danger ? "danger" : "primary"} disabled=${busy} data-once>${busy ? "Working…" : verb}</button>
        </div>
      </form>
    </dialog>
  `;
}

export const toast = (text) => text && dispatchEvent(new CustomEvent("toast", { detail: text }));

export function Toasts() {
  const [said, setSaid] = useState(null);
  useEffect(() => addEventListener("toast", setSaid), []);
  useEffect(() => {
    const timer = setTimeout(() => setSaid(null), 3000 + 60 * (said?.detail.length ?? 0));
    return () => clearTimeout(timer);
  }, [said]);
  return html`<div role="status">${said && html`<div class="toast">${said.detail}</div>`}</div>`;
}
