import { post } from "../api.js";
import { html, useState } from "../lib.js";
import { go, runLink } from "../route.js";
import { Dialog } from "./basics.js";
import { completed, EnterHint, Field } from "./form.js";

export function StartDialog({ workflow: { name, description, input: schema }, onClose }) {
  const [input, setInput] = useState();
  async function start({ id }) {
    go(runLink((await post("/runs", { workflow: name, input: completed(schema, input), id: id || undefined })).id));
  }
  return html`
    <${Dialog} title="Start ${name}" verb="Start" onSubmit=${start} onClose=${onClose}>
      ${description && html`<p class="muted">${description}</p>`}
      <${Field} schema=${schema} label="Input" value=${input} onChange=${setInput} required=${!!schema.properties} context=${{ root: schema }} />
      <label class="field">Run id<input name="id" placeholder="A new one" /></label>
      <${EnterHint} />
    <//>
  `;
}
