// A graph as the data of its file. A block is the main line or a branch, and a trail of [node, branch] leads to it.
import { copy, isObject } from "../json.js";
import { mentionedIn, withRenamed } from "../mentions.js";

const objectOr = (value) => (isObject(value) ? value : {});

export const nodesOf = (block) =>
  new Map(Object.entries(objectOr(block?.nodes)).map(([key, node]) => [key, objectOr(node)]));
export const branchesOf = (node) => Object.entries(objectOr(node.branches));
export const blockAt = (data, trail) =>
  trail.reduce((block, [key, name]) => block?.nodes?.[key]?.branches?.[name], data);
export const needsOf = (node) => [node.needs ?? []].flat();
export const keyOf = (need) => String(isObject(need) ? need.node : need);

// The nodes whose results it, or anything in its branches, reads. It waits for those too.
export const readsOf = (value) =>
  typeof value === "string" ? mentionedIn(value) : Object.values(value ?? {}).flatMap(readsOf);

export function* everyNode(block, trail = []) {
  for (const [key, node] of nodesOf(block)) {
    yield { key, node, trail };
    for (const [name, branch] of branchesOf(node)) yield* everyNode(branch, [...trail, [key, name]]);
  }
}

// A copy of the data, with `change` done to the block at the trail's end.
export function edited(data, trail, change) {
  const result = copy(data);
  const block = trail.reduce((outer, [key, name]) => ((outer.nodes[key].branches ??= {})[name] ??= {}), result);
  block.nodes = objectOr(block.nodes);
  change(block, result);
  return result;
}

export function freeKey(data, type) {
  const taken = new Set([...everyNode(data)].map(({ key }) => key));
  const stem = type.replace(/\W+/g, "_");
  for (let number = 1; ; number++) {
    const key = number === 1 ? stem : `${stem}_${number}`;
    if (!taken.has(key)) return key;
  }
}

export function setNeeds(node, needs) {
  if (needs.length) node.needs = needs;
  else delete node.needs;
}

export function connect(block, from, to) {
  const node = (block.nodes[to] = objectOr(block.nodes[to]));
  if (!needsOf(node).some((need) => keyOf(need) === from)) setNeeds(node, [...needsOf(node), from]);
}

export function disconnect(node, from) {
  const kept = needsOf(node).filter((need) => keyOf(need) !== from);
  if (kept.length < needsOf(node).length) setNeeds(node, kept);
}

export function remove(block, key) {
  delete block.nodes[key];
  nodesOf(block).forEach((node) => disconnect(node, key));
}

// Needs, templates and expressions follow the new key.
export function renamed(data, trail, old, key) {
  const moved = edited(data, trail, (block) => {
    block.nodes = Object.fromEntries(
      Object.entries(block.nodes).map(([each, node]) => [each === old ? key : each, node]),
    );
    for (const node of nodesOf(block).values()) {
      const follow = (need) => (keyOf(need) !== old ? need : isObject(need) ? { ...need, node: key } : key);
      if (needsOf(node).some((need) => keyOf(need) === old)) setNeeds(node, needsOf(node).map(follow));
    }
  });
  const follow = (value) =>
    typeof value === "string"
      ? withRenamed(value, old, key)
      : Array.isArray(value)
        ? value.map(follow)
        : isObject(value)
          ? Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, follow(inner)]))
          : value;
  return follow(moved);
}

// The node itself, and all in its block that wait for it, directly or not.
export function downstream(block, key) {
  const found = new Set([key]);
  const waits = [...nodesOf(block)].map(([other, node]) => [
    other,
    new Set([...needsOf(node).map(keyOf), ...readsOf(node)]),
  ]);
  for (const each of found) waits.forEach(([other, awaited]) => awaited.has(each) && found.add(other));
  return found;
}

const pathsIn = (prefix, variables = []) => [
  prefix,
  ...variables.flatMap((each) => pathsIn(`${prefix}.${each.name}`, each.children)),
];

// What a node may read: the input, what the nodes around it provide, and the results of all that do not wait for it.
export function variablesFor(data, trail, key, types) {
  const paths = pathsIn(
    "input",
    Object.keys(objectOr(data.input?.properties)).map((name) => ({ name })),
  );
  [...trail, [key]].forEach(([own], depth) => {
    const block = blockAt(data, trail.slice(0, depth));
    const later = downstream(block, own);
    for (const [other, node] of nodesOf(block)) {
      const type = types.get(node.type);
      if (!later.has(other)) paths.push(...pathsIn(`nodes.${other}`, type?.variables));
      if (other === own && depth < trail.length)
        paths.push(...Object.entries(type?.provides ?? {}).flatMap(([name, inner]) => pathsIn(name, inner)));
    }
  });
  return [...new Set(paths)];
}
