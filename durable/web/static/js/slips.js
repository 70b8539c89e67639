// Keeps a slip of the hand from doing what cannot be undone.
import { useLayoutEffect, useRef, useState } from "./lib.js";

const STEADY_AFTER = 1000;
const LOOK_EVERY = 100;

export function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

// The second half of a double click lands on whatever the first has brought there, so `data-once` ignores it.
export function onRepeatedClick(event) {
  if (event.detail > 1 && event.target.closest("[data-once]")) swallow(event);
}

// A held Enter would open a dialog and confirm it too. It may only add lines to text.
export function onHeldEnter(event) {
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) swallow(event);
}

function placeOf(element) {
  const { top } = element.getBoundingClientRect();
  return { onScreen: top, onPage: top + scrollY, pageHeight: document.documentElement.scrollHeight };
}

// Not by the reader's own scrolling, which changes the place on the screen alone.
function isMoved(from, to) {
  const differs = (name) => Math.abs(from[name] - to[name]) > 2;
  return differs("onScreen") && (differs("onPage") || differs("pageHeight"));
}

// Whether the element of `ref` has been in its place long enough for a click to be meant for it.
// `isSteady` is for showing, and may lag. `checkSteady()` looks now.
export function useSteady(ref) {
  const [isSteady, setSteady] = useState(false);
  const seen = useRef();
  function checkSteady() {
    const [place, at] = [placeOf(ref.current), performance.now()];
    const since = !seen.current || isMoved(seen.current.place, place) ? at : seen.current.since;
    const hasRested = at - since >= STEADY_AFTER;
    seen.current = { place, since };
    setSteady(hasRested);
    return hasRested;
  }
  useLayoutEffect(() => {
    const timer = setInterval(checkSteady, LOOK_EVERY);
    return () => clearInterval(timer);
  }, []);
  return { isSteady, checkSteady };
}
