import { path, post, useAction } from "../api.js";
import { ago, moment } from "../format.js";
import { html, useRef, useState } from "../lib.js";
import { runLink } from "../route.js";
import { swallow, useSteady } from "../slips.js";
import { Problem, Status, toast } from "./basics.js";
import { completed, EnterHint, Field } from "./form.js";

export function Question({ question }) {
  const { run, reference, kind, text, schema, assignees, answered_by, yours } = question;
  const [value, setValue] = useState();
  const { act, busy, error } = useAction();
  const card = useRef();
  const { isSteady, checkSteady } = useSteady(card);
  // A key's click has no `detail`. It needs no such care, since the focus moves with its card.
  function refuseIfMoved(event) {
    if (!event.detail || checkSteady()) return;
    swallow(event);
    toast("Nothing was sent: this card had just moved or appeared. Read it, then click again.");
  }
  const sending = { disabled: busy, "aria-disabled": !isSteady, "data-once": true };
  const reply = (verb, body, receipt) =>
    act(async () => toast(`${receipt} ${(await post(path`/runs/${run}/questions/${reference}/${verb}`, body)).note}`));
  const decide = (verb, receipt) => () => reply(verb, { comment: value ?? "" }, receipt);
  function answer(event) {
    event.preventDefault();
    reply("answer", { value: completed(schema, value) ?? null }, "Answered.");
  }
  const isApproval = kind === "approve";
  const facts = [
    reference,
    `asked ${ago(question.asked)}`,
    question.due && `due ${moment(question.due)}`,
    assignees.length && `for ${assignees.join(question.mode === "all" ? " and " : " or ")}`,
    answered_by.length && `answered by ${answered_by.join(", ")}`,
  ];
  return html`
    <form class="card padded question" ref=${card} onSubmit=${answer}>
      <div class="row muted">
        <${Status} state="waiting" text=${isApproval ? "approval" : "question"} />
        <a href=${runLink(run)} data-step>${run}</a>
        <span>${facts.filter(Boolean).join(" · ")}</span>
      </div>
      <p class="asked">${text}</p>
      <${Problem} error=${question.refusals.length > 0 && { message: `An answer was refused: ${question.refusals.at(-1)}` }} />
      ${
        yours &&
        html`
        <${Field} schema=${isApproval ? { type: "string" } : schema} label=${isApproval ? "Comment" : "Answer"}
          value=${value} onChange=${setValue} required=${!isApproval} context=${{ root: schema }} />
        <${Problem} error=${error} />
        <div class="row" onClickCapture=${refuseIfMoved}>
          ${
            isApproval
              ? html`
                <button type="button" class="primary" ...${sending} onClick=${decide("approve", "Approved.")}>Approve</button>
                <button type="button" ...${sending} onClick=${decide("reject", "Rejected.")}>Reject</button>
              `
              : html`<button class="primary" ...${sending}>Send answer</button><${EnterHint} />`
          }
        </div>
      `
      }
      ${!yours && html`<small class="muted">Your token cannot answer this.</small>`}
    </form>
  `;
}

// A refused answer keeps its form, and a question that is asked anew gets a fresh one.
export const Questions = ({ questions }) =>
  questions.map((each) => html`<${Question} key=${`${each.run} ${each.reference}`} question=${each} />`);
