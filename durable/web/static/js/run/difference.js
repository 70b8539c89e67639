// Two values side by side, with the words that differ marked and long stretches of the same folded away.
import { number } from "../format.js";
import { asText } from "../json.js";
import { lazy } from "../lazy.js";
import { html, useMemo, useState } from "../lib.js";

const CONTEXT = 160;
const PATIENCE = { timeout: 200 };

function partsOf(before, after) {
  const wholesale = [
    { removed: true, value: before },
    { added: true, value: after },
  ];
  const parts =
    Diff.diffWordsWithSpace(before, after, PATIENCE) ?? Diff.diffLines(before, after, PATIENCE) ?? wholesale;
  // A space between two changed words is marked too, so that they read as one change.
  return parts.flatMap((part, index) => {
    const isGap = !part.added && !part.removed && part.value === " " && index > 0 && index < parts.length - 1;
    return isGap
      ? [
          { removed: true, value: " " },
          { added: true, value: " " },
        ]
      : part;
  });
}

const Difference = lazy(async () => {
  await import("./static/vendor/diff.min.js"); // sets the global `Diff`
  return Panes;
});

function Panes({ name, before, after }) {
  const [isWhole, setWhole] = useState(false);
  const parts = useMemo(() => {
    // 1 and "1" read the same as text.
    const spell = asText(before) === asText(after) ? (value) => JSON.stringify(value) ?? "" : asText;
    return partsOf(spell(before), spell(after));
  }, [before, after]);
  function same(text) {
    if (isWhole || text.length < 3 * CONTEXT) return text;
    const fold = html`<button class="fold" onClick=${() => setWhole(true)}>${number(text.length - 2 * CONTEXT)} characters the same</button>`;
    return [text.slice(0, CONTEXT), fold, text.slice(-CONTEXT)];
  }
  const side = (own, other, Mark) =>
    parts
      .filter((part) => !part[other])
      .map((part) => (part[own] ? html`<${Mark}>${part.value}<//>` : same(part.value)));
  const pane = (value, marked) =>
    value === undefined
      ? html`<span class="value absent">none</span>`
      : html`<pre class="value" tabindex="0">${marked}</pre>`;
  return html`
    <div class="difference">
      <small class="muted">${name}</small>
      ${pane(before, side("removed", "added", "del"))}${pane(after, side("added", "removed", "ins"))}
    </div>
  `;
}

// One for each member that differs.
export function differences(before = {}, after = {}, label = (name) => name) {
  return Object.keys({ ...before, ...after })
    .filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]))
    .map((name) => html`<${Difference} name=${label(name)} before=${before[name]} after=${after[name]} />`);
}
