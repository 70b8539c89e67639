// Times that go on while no record arrives.
import { duration, now } from "../format.js";
import { html, useEffect, useState } from "../lib.js";

export const isGoing = (call) => !!call.started && ["running", "waiting"].includes(call.state);

export function useTicking(isOn) {
  const [, tick] = useState();
  useEffect(() => {
    const timer = isOn && setInterval(() => document.hidden || tick(now()), 500);
    return () => clearInterval(timer);
  }, [isOn]);
}

function Elapsed({ since }) {
  useTicking(true);
  return duration(now() - since);
}

export const elapsed = (since) => html`<${Elapsed} since=${since} />`;
export const callTime = (call) => (isGoing(call) ? elapsed(call.started) : duration(call.seconds));
