import { post } from "../api.js";
import { html, useState } from "../lib.js";
import { Dialog, toast } from "../parts/basics.js";
import { go, runLink } from "../route.js";

const FINISHED = ["success", "failed", "cancelled"];

// A button that asks first. `body` makes the request from the dialog's fields.
function Action({ run, name, text, verb = text, danger, body, children }) {
  // As it was when the dialog opened, so that a live update cannot change what is being confirmed.
  const [opened, setOpened] = useState(null);
  async function submit(fields) {
    const { id, note } = await post(`${run.address}/${name}`, opened.body(fields));
    toast(note);
    if (id !== run.id) go(runLink(id));
  }
  return html`
    <button onClick=${() => setOpened({ body })}>${text}</button>
    ${opened && html`<${Dialog} title=${verb} verb=${verb} danger=${danger} onSubmit=${submit} onClose=${() => setOpened(null)}>${children}<//>`}
  `;
}

const reason = () => html`<label class="field">Reason<input name="reason" placeholder="For the record" /></label>`;
const tick = (name, text) => html`<label class="tick"><input type="checkbox" name=${name} />${text}</label>`;

export function RunActions({ run }) {
  const isOver = FINISHED.includes(run.status);
  const isStopped = ["paused", "blocked"].includes(run.status);
  const isRequeued = run.queue && run.status === "paused";
  return html`
    ${
      !run.held &&
      (run.offered || (run.queue && isStopped)) &&
      html`
      <${Action} key="resume" run=${run} name="resume" text="Resume" verb="Resume run" body=${(fields) => ({ retry_failed: "retry" in fields })}>
        <p>${isRequeued ? "It goes back to the workers." : "It goes on with the code as it is now. Only what failed, is unfinished or has changed runs."}</p>
        ${run.offered && run.states.failed > 0 && tick("retry", "Also run again the failures that the workflow handled")}
      <//>
    `
    }
    ${
      !isOver &&
      !isStopped &&
      html`
      <${Action} key="pause" run=${run} name="pause" text="Pause" verb="Pause run" body=${(fields) => fields}>
        <p>Calls in flight finish, and no new one starts until the run is resumed.</p>${reason()}
      <//>
    `
    }
    ${
      !isOver &&
      html`
      <${Action} key="cancel" run=${run} name="cancel" text="Cancel" verb="Cancel run" danger
        body=${(fields) => ({ reason: fields.reason, force: "force" in fields })}>
        <p>The workflow and its children are cancelled, and their clean-up runs.</p>${reason()}${tick("force", "End it now, without its clean-up")}
      <//>
    `
    }
  `;
}

export const CallActions = ({ run, call }) =>
  run.offered
    ? redoAndFork(run, call)
    : html`<small class="muted">To redo or fork this call, name its workflow's file when you start <code>durable ui</code>.</small>`;

const redoAndFork = (run, call) => html`
  <div class="row">
    ${
      run.held
        ? html`<button disabled>Redo</button>`
        : html`
      <${Action} run=${run} name="redo" text="Redo" verb="Redo call" body=${() => ({ call: call.reference })}>
        <p><code>${call.title}</code> runs again, with any effect that it has, and so does what follows from it.</p>
      <//>
    `
    }
    <${Action} run=${run} name="fork" text="Fork here" verb="Fork run" body=${({ id }) => ({ call: call.reference, id: id || undefined })}>
      <p>A new run keeps the results before <code>${call.title}</code>, and goes on from there. This run is left as it is.</p>
      <label class="field">The new run's id<input name="id" placeholder="A new one" /></label>
    <//>
  </div>
  ${
    run.held &&
    html`
    <small class="muted">
      Redo needs the run to be stopped, and it is still ${run.status === "waiting" ? "waiting" : "going"}. Pause it first, or fork it here.
    </small>
  `
  }
`;
