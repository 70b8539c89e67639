// Boxes and arrows, laid out from top to bottom. The boxes are HTML, so they take the keyboard like any other.
import { lazy } from "../lazy.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../lib.js";

const WIDTH = 200;
const HEIGHT = 58;
const MARGIN = 24;

let dagre;
export const Canvas = lazy(async () => {
  dagre = await import("./static/vendor/dagre.esm.js");
  return Drawing;
});

function layOut(ids, edges, direction) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({
    rankdir: direction,
    nodesep: direction === "LR" ? 14 : 28,
    ranksep: 52,
    marginx: MARGIN,
    marginy: 3 * MARGIN,
  });
  // By number, since a node's own name might be one that every object has.
  const numbers = new Map(ids.map((id, index) => [id, `n${index}`]));
  ids.forEach((id) => graph.setNode(numbers.get(id), { width: WIDTH, height: HEIGHT }));
  edges.forEach(([from, to]) => graph.setEdge(numbers.get(from), numbers.get(to), {}));
  dagre.layout(graph);
  const { width, height } = graph.graph();
  return {
    width: ids.length ? width : 0,
    height: ids.length ? height : 0,
    node: (id) => graph.node(numbers.get(id)),
    points: (from, to) => graph.edge(numbers.get(from), numbers.get(to)).points,
  };
}

function curve(layout, { from, to }, direction) {
  const [dx, dy] = direction === "LR" ? [WIDTH / 2, 0] : [0, HEIGHT / 2];
  const [a, b] = [layout.node(from), layout.node(to)];
  const between = layout.points(from, to).slice(2, -2);
  const points = [{ x: a.x + dx, y: a.y + dy }, ...between, { x: b.x - dx, y: b.y - dy }];
  const bend = (p, q) =>
    dx ? `${(p.x + q.x) / 2} ${p.y} ${(p.x + q.x) / 2} ${q.y}` : `${p.x} ${(p.y + q.y) / 2} ${q.x} ${(p.y + q.y) / 2}`;
  return points.map((p, i) => `${i ? `C${bend(points[i - 1], p)} ` : "M"}${p.x} ${p.y}`).join("");
}

// `nodes` are { id, body } and `edges` { from, to, kind }. With `onConnect`, each box has a port to drag from.
function Drawing({ nodes, edges: all, direction = "TB", onConnect, children }) {
  const ids = nodes.map((node) => node.id);
  const known = new Set(ids);
  const edges = all.filter(({ from, to }) => from !== to && known.has(from) && known.has(to));
  const pairs = edges.map(({ from, to }) => [from, to]);
  const layout = useMemo(() => layOut(ids, pairs, direction), [JSON.stringify([ids, pairs])]);
  const [zoom, setZoom] = useState(1);
  const [drag, setDrag] = useState(null);
  const [frame, sheet] = [useRef(), useRef()];
  const fit = (least) =>
    setZoom(
      Math.max(
        Math.min(frame.current.clientWidth / layout.width, frame.current.clientHeight / layout.height, 1),
        least,
      ),
    );
  useLayoutEffect(() => void fit(0.75), []);
  useLayoutEffect(() => {
    const { clientWidth, clientHeight } = frame.current;
    const first = ids.length ? layout.node(ids[0]) : { x: 0, y: 0 };
    frame.current.scrollTo(first.x * zoom - clientWidth / 2, first.y * zoom - clientHeight / 2);
  }, [zoom]);

  function pull(event, from) {
    const { left, top } = sheet.current.getBoundingClientRect();
    setDrag({ from, x: (event.clientX - left) / zoom, y: (event.clientY - top) / zoom });
  }
  function drop(event, from) {
    const target = document.elementFromPoint(event.clientX, event.clientY)?.closest("[data-node]");
    setDrag(null);
    if (target && target.dataset.node !== from) onConnect(from, target.dataset.node);
  }
  function pan(event) {
    if (event.buttons === 1 && !event.target.closest("[data-node]"))
      frame.current.scrollBy(-event.movementX, -event.movementY);
  }
  const box = ({ id, body }) => html`
    <div class="box" key=${id} data-node=${id}
      style=${{ left: `${layout.node(id).x - WIDTH / 2}px`, top: `${layout.node(id).y - HEIGHT / 2}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` }}>
      ${body}
      ${
        onConnect &&
        html`
        <i class="port" title="Drag to the node that comes next" onPointerUp=${(event) => drop(event, id)}
          onPointerDown=${(event) => (event.preventDefault(), event.target.setPointerCapture(event.pointerId), pull(event, id))}
          onPointerMove=${(event) => drag && pull(event, id)} onPointerCancel=${() => setDrag(null)} />
      `
      }
    </div>
  `;
  const start = drag && layout.node(drag.from);
  return html`
    <div class="canvas">
      <div class="frame" ref=${frame} onPointerMove=${pan}>
        <div class="sheet" ref=${sheet} style=${{ width: `${layout.width}px`, height: `${layout.height}px`, zoom }}>
          <svg width=${layout.width} height=${layout.height} aria-hidden="true">
            <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto"><path d="M0 0L8 4L0 8z" /></marker>
            ${edges.map((edge) => html`<path class="edge ${edge.kind ?? ""}" d=${curve(layout, edge, direction)} marker-end="url(#arrow)" />`)}
            ${drag && html`<path class="edge pulled" d="M${start.x} ${start.y + HEIGHT / 2}L${drag.x} ${drag.y}" />`}
          </svg>
          ${nodes.map(box)}
        </div>
      </div>
      <div class="zoom">
        <button aria-label="Zoom out" onClick=${() => setZoom(Math.max(zoom / 1.25, 0.1))}>−</button>
        <button aria-label="Zoom in" onClick=${() => setZoom(Math.min(zoom * 1.25, 2))}>+</button>
        <button onClick=${() => fit(0.1)}>Fit</button>
      </div>
      ${children}
    </div>
  `;
}
