// A form from a JSON Schema. A field that is left empty is undefined, so that its default holds.
import { isObject, parse, withKey } from "../json.js";
import { createContext, html, useContext, useId, useLayoutEffect, useRef, useState } from "../lib.js";
import { asExpression } from "../mentions.js";

const DEEPEST = 4;

// Text that a field refuses never reaches `onChange`. Whoever provides a state's setter here has a count of such fields.
export const Refusals = createContext(() => {});

export function useRefusal(isRefused) {
  const setCount = useContext(Refusals);
  useLayoutEffect(() => {
    if (!isRefused) return undefined;
    setCount((count) => count + 1);
    return () => setCount((count) => count - 1);
  }, [isRefused]);
}

export const EnterHint = () => html`<small class="muted">Enter submits. Shift+Enter adds a line.</small>`;

// Without references, and without the null of an optional value.
export function resolved(schema, root, depth = 0) {
  if (!isObject(schema) || depth > 20) return {};
  const { $ref, anyOf, ...own } = schema;
  if ($ref)
    return resolved(
      {
        ...$ref
          .split("/")
          .slice(1)
          .reduce((part, key) => part?.[key], root),
        ...own,
      },
      root,
      depth + 1,
    );
  const options = anyOf?.filter((option) => option.type !== "null");
  if (options?.length === 1) return resolved({ ...options[0], ...own, nullable: true }, root, depth + 1);
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  return { ...schema, type: types.length === 1 ? types[0] : undefined };
}

// `value` with what a person means by leaving a required field alone: no, nothing, or an empty list.
export function completed(schema, value, root = schema, depth = 0) {
  const { type, properties, required = [], nullable } = resolved(schema, root);
  if (value === undefined && nullable) return null;
  if (!properties || depth > DEEPEST)
    return value === undefined ? { boolean: false, array: [], object: {} }[type] : value;
  if (value !== undefined && !isObject(value)) return value;
  const fill = (object, name) => withKey(object, name, completed(properties[name], object[name], root, depth + 1));
  return Object.keys(properties)
    .filter((name) => required.includes(name) || value?.[name] !== undefined)
    .reduce(fill, value ?? {});
}

// `context` has the `root` schema and, in the editor, `variables` to pick from and `problems` by path.
export function Field({ schema: given, value, onChange, label, required, context, at = [] }) {
  const id = useId();
  const schema = resolved(given, context.root);
  const isGroup = isObject(schema.properties) && at.length < DEEPEST && (value == null || isObject(value));
  const here = at.join(".");
  const problems = (context.problems ?? []).filter(
    ({ field }) => field === here || (!isGroup && field.startsWith(`${here}.`)),
  );
  const notes = problems.map(({ message }) => html`<small class="wrong" role="alert">${message}</small>`);
  if (isGroup) {
    const set = (name, inner) => {
      const changed = withKey(value, name, inner);
      onChange(Object.keys(changed).length ? changed : undefined);
    };
    const unknown = Object.keys(value ?? {}).filter((name) => !Object.hasOwn(schema.properties, name));
    const fields = [...Object.entries(schema.properties), ...unknown.map((name) => [name, {}])].map(
      ([name, inner]) => html`
        <${Field} key=${name} schema=${inner} label=${name} value=${value?.[name]} onChange=${(v) => set(name, v)}
          required=${required && schema.required?.includes(name)} context=${context} at=${[...at, name]} />
      `,
    );
    return label && at.length ? html`<fieldset><legend>${label}</legend>${notes}${fields}</fieldset>` : [notes, fields];
  }
  const Control = controlFor(schema, value, context);
  return html`
    <div class="field">
      <label for=${id}>${label}${required && html`<span class="required" aria-hidden="true">*</span>`}</label>
      <${Control} ...${{ id, schema, value, onChange, context }} invalid=${problems.length > 0} label=${label}
        required=${required && !schema.nullable && !context.variables} />
      ${schema.description && html`<small>${schema.description}</small>`}${notes}
    </div>
  `;
}

function controlFor(schema, value, context) {
  const choices = choicesOf(schema);
  if (choices && (value === undefined || choices.includes(value))) return Select;
  if (
    schema.type === "array" &&
    resolved(schema.items, context.root).properties &&
    (value == null || Array.isArray(value))
  )
    return List;
  return Text;
}

const choicesOf = (schema) => schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
const spelt = (value) =>
  value === true ? "yes" : value === false ? "no" : typeof value === "string" ? value : JSON.stringify(value);

function Select({ id, schema, value, onChange, required }) {
  const choices = choicesOf(schema);
  return html`
    <select id=${id} required=${required} value=${value === undefined ? "" : choices.indexOf(value)}
      onChange=${(event) => onChange(choices[event.target.value])}>
      <option value="">${schema.default == null ? "Choose…" : `Default (${spelt(schema.default)})`}</option>
      ${choices.map((choice, index) => html`<option value=${index}>${spelt(choice)}</option>`)}
    </select>
  `;
}

function List({ id, schema, value, onChange, context, label }) {
  const items = value ?? [];
  const item = (each, index) => html`
    <fieldset>
      <${Field} schema=${schema.items} value=${each} required context=${{ ...context, problems: [] }}
        onChange=${(changed) => onChange(items.with(index, changed ?? {}))} label=${label} />
      <button type="button" class="link" data-once onClick=${() => onChange(items.toSpliced(index, 1))}>Remove</button>
    </fieldset>
  `;
  return html`<div>${items.map(item)}<button id=${id} type="button" onClick=${() => onChange([...items, {}])}>Add</button></div>`;
}

// What typed text means under a schema. Throws if it can only be JSON, and is not.
function reading(text, schema, takesTemplates) {
  if (text === "") return undefined;
  if (schema.type === "string") return text;
  try {
    return parse(text);
  } catch (error) {
    const isTemplate = takesTemplates && text.trimStart().startsWith("{{");
    if (isTemplate || (!schema.type && !/^\s*[[{]/.test(text))) return text;
    throw new Error(
      { number: "This must be a number.", integer: "This must be a whole number." }[schema.type] ??
        `This must be JSON: ${error.message}`,
    );
  }
}

function writing(value, schema, takesTemplates) {
  if (value === undefined || (value === null && schema.type)) return "";
  try {
    if (typeof value === "string" && reading(value, schema, takesTemplates) === value) return value;
  } catch {
    // It needs its quotes.
  }
  return JSON.stringify(value, null, isObject(value) ? 2 : 0);
}

function Text({ id, schema, value, onChange, context: { variables }, required, invalid, label }) {
  const input = useRef();
  const [typed, setTyped] = useState(null);
  const isCurrent = typed && JSON.stringify(typed.value) === JSON.stringify(value);
  const [text, wrong] = isCurrent ? [typed.text, typed.wrong] : [writing(value, schema, variables), ""];
  useLayoutEffect(() => input.current.setCustomValidity(wrong), [wrong]);
  useRefusal(!!wrong);
  // A box looks like a one-line field until it has more lines, so until then Enter does what it does in one.
  function submitOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    const submit = input.current.form?.querySelector("button:not([type=button])");
    const takesLines = text.includes("\n") || (schema.type !== "string" && wrong && /^\s*[[{]/.test(text));
    if (!submit || (takesLines && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) submit.click();
  }
  function type(text) {
    try {
      const value = reading(text, schema, variables);
      setTyped({ text, value, wrong: "" });
      onChange(value);
    } catch (error) {
      setTyped({ text, value, wrong: error.message });
    }
  }
  function pick({ target }) {
    const { selectionStart, selectionEnd } = input.current;
    const spelling = schema.format === "expression" ? asExpression(target.value) : `{{${target.value}}}`;
    input.current.setRangeText(spelling, selectionStart, selectionEnd, "end");
    target.value = "";
    type(input.current.value);
    input.current.focus();
  }
  const kinds = {
    "json-schema": '{"properties": {"n": {"type": "integer"}}}',
    array: '["a", "b"]',
    object: '{"name": "value"}',
    number: "A number",
    integer: "A whole number",
  };
  const hasDefault = schema.default != null && schema.default !== "" && typeof schema.default !== "object";
  const canPick = variables?.length > 0 && !["fixed", "reference", "graph-file", "json-schema"].includes(schema.format);
  return html`
    <textarea id=${id} ref=${input} rows="1" value=${text} required=${required} aria-invalid=${invalid || !!wrong}
      class=${schema.type === "string" && !schema.format ? "" : "code"} spellcheck=${false} onKeyDown=${submitOnEnter}
      placeholder=${hasDefault ? spelt(schema.default) : (kinds[schema.format] ?? kinds[schema.type] ?? "")} onInput=${(event) => type(event.target.value)} />
    ${
      canPick &&
      html`
      <select class="picker" aria-label="Insert a variable in ${label}" onChange=${pick}>
        <option value="">+ variable</option>
        ${variables.map((name) => html`<option value=${name}>${name}</option>`)}
      </select>
    `
    }
    ${wrong && html`<small class="wrong">${wrong}</small>`}
  `;
}
