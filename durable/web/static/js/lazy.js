import { h, useLayoutEffect, useState } from "./lib.js";
import { Waiting } from "./parts/basics.js";

const NOT_LOADED = { message: "This view could not be loaded. Check that the server is running, then reload." };

// A component whose library is fetched when it first shows. Its address is relative to the page.
export function lazy(load) {
  let Loaded;
  return (props) => {
    const [{ error }, settle] = useState({});
    useLayoutEffect(() => {
      if (Loaded) return;
      load().then(
        (component) => {
          Loaded = component;
          settle({});
        },
        (cause) => {
          console.warn(cause);
          settle({ error: NOT_LOADED });
        },
      );
    }, []);
    return Loaded ? h(Loaded, props) : h(Waiting, { error });
  };
}
