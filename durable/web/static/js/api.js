import { parse } from "./json.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./lib.js";

// Not a cookie, which every other port of this host would be sent too.
export const keepToken = (token) => localStorage.setItem("token", token);
export const keptToken = () => localStorage.getItem("token") ?? "";
export const forgetToken = () => localStorage.removeItem("token");

export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function withQuery(address, query) {
  const given = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = String(
    new URLSearchParams(given.filter(([name, value]) => value != null && (value !== "" || name === "phase"))),
  );
  return text ? `${address}${address.includes("?") ? "&" : "?"}${text}` : address;
}

// Gives undefined for a 204. An error has the response's `status`.
export async function api(address, method = "GET", body = undefined) {
  const headers = {
    Authorization: `Bearer ${keptToken()}`,
    "Content-Type": "application/json",
  };
  const response = await fetch(`api${address}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.status === 204) return undefined;
  const text = await response.text();
  if (response.ok) return parse(text);
  if (response.status === 401 && address !== "/session") dispatchEvent(new Event("token"));
  const isOurs = response.headers.get("Content-Type") === "application/json";
  const message = isOurs ? parse(text).error : `The server failed: ${response.status} ${response.statusText}`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const post = (address, body = {}) => api(address, "POST", body).finally(() => dispatchEvent(new Event("acted")));

// Loads `address`: again when `version` changes, after any action, and `every` so many ms while the page shows.
// With `sticky`, the last data stays while another address loads. With `minor`, the page is painted first.
export function useApi(address, { every, version, sticky, minor } = {}) {
  const [state, setState] = useState({});
  const reload = useRef(null);
  // Not `useEffect`, which would hold every request back until the next paint.
  useLayoutEffect(() => {
    if (!address) return undefined;
    let timer, data, isOver, isLoading, isWanted;
    async function load() {
      clearTimeout(timer);
      if ((isWanted = isLoading)) return;
      isLoading = true;
      const began = performance.now();
      try {
        data = (await api(withQuery(address, { unless: every && data?.version }))) ?? data;
        if (!isOver) setState((old) => (old.data === data && !old.error ? old : { address, data }));
      } catch (error) {
        if (!isOver) setState({ address, data: error.status === 404 ? undefined : data, error });
      }
      isLoading = false;
      if (isOver) return;
      if (isWanted) load();
      else if (every && !document.hidden) timer = setTimeout(load, Math.max(every, 10 * (performance.now() - began)));
    }
    const wake = () => every && !document.hidden && load();
    reload.current = { load, version };
    if (minor) requestAnimationFrame(() => setTimeout(() => isOver || load()));
    else load();
    addEventListener("acted", wake);
    document.addEventListener("visibilitychange", wake);
    return () => {
      isOver = true;
      clearTimeout(timer);
      removeEventListener("acted", wake);
      document.removeEventListener("visibilitychange", wake);
    };
  }, [address]);
  useEffect(() => {
    if (address && reload.current.version !== version) Object.assign(reload.current, { version }).load();
  }, [version]);
  return state.address === address || sticky ? state : {};
}

// For a button or a form: `act(work)` notes that it is busy, and keeps what `work` throws.
export function useAction() {
  const [state, setState] = useState({});
  async function act(work) {
    setState({ busy: true });
    try {
      await work();
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, act };
}
