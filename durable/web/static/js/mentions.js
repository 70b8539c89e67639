// How text names a node: {{nodes.a-b}} in a template, and nodes.a or nodes['a-b'] in an expression.
const WORD = String.raw`\p{L}\p{N}_`;
const MENTION = String.raw`(?<=\{\{\s*)nodes\.([${WORD}\-]+)|(?<![${WORD}.])nodes(?:\.([${WORD}]+)|\[\s*(["'])([${WORD}\-]+)\3\s*\])`;
const KEYWORDS = `False None True and as assert async await break class continue def del elif else except finally for
  from global if import in is lambda nonlocal not or pass raise return try while with yield`.split(/\s+/);

const mention = () => new RegExp(MENTION, "gu");
const step = (name) => (/^[a-z_]\w*$/i.test(name) && !KEYWORDS.includes(name) ? `.${name}` : `['${name}']`);

export const isKey = (text) => new RegExp(`^[${WORD}\\-]{1,200}$`, "u").test(text);
export const asExpression = (path) => path.replace(/\.([^.]+)/g, (_, name) => step(name));
export const mentionedIn = (text) => [...text.matchAll(mention())].map((match) => match[1] ?? match[2] ?? match[4]);

export const withRenamed = (text, old, key) =>
  text.replace(mention(), (whole, inTemplate, afterDot, quote, quoted) => {
    if ((inTemplate ?? afterDot ?? quoted) !== old) return whole;
    return inTemplate ? `nodes.${key}` : quote ? `nodes[${quote}${key}${quote}]` : `nodes${step(key)}`;
  });
