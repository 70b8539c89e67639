import { forgetToken, keepToken, keptToken, useApi } from "./api.js";
import { Editor } from "./editor/editor.js";
import { onKey } from "./keyboard.js";
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useState } from "./lib.js";
import { Inbox } from "./pages/inbox.js";
import { Runs } from "./pages/runs.js";
import { Workflows } from "./pages/workflows.js";
import { Problem, Toasts } from "./parts/basics.js";
import { useRoute } from "./route.js";
import { Run } from "./run/run.js";
import { onHeldEnter, onRepeatedClick } from "./slips.js";

const THEMES = ["auto", "light", "dark"];

function App() {
  const route = useRoute();
  const [tokens, setTokens] = useState(0);
  useLayoutEffect(() => addEventListener("token", () => setTokens((n) => n + 1)), []);
  const { data: session, error } = useApi("/session", { version: tokens });
  if (error) return html`<${SignIn} error=${error} />`;
  // The list is the same for every token but for one link, so it loads while the session does.
  const isList = route.page === "runs" && !route.name;
  if (!session && !(isList && keptToken())) return null;
  return html`
    <${Sidebar} page=${route.page} session=${session} />
    <main><${Page} key=${route.address} route=${route} can=${(access) => session?.allows.includes(access)} /></main>
    <${Toasts} />
  `;
}

function Page({ route: { page, name, query }, can }) {
  const [error] = useErrorBoundary((caught) => console.error(caught));
  useEffect(() => void (document.title = `${name || page} · durable`), []);
  if (error) return html`<${Problem} error=${error} />`;
  if (page === "inbox") return html`<${Inbox} />`;
  if (page === "workflows") return html`<${name ? Editor : Workflows} name=${name} can=${can} />`;
  return html`<${name ? Run : Runs} id=${name} query=${query} can=${can} />`;
}

function Sidebar({ page, session }) {
  const asking = useApi("/inbox?limit=0", { every: 3000, minor: true }).data?.total;
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "auto");
  useEffect(() => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme)), [theme]);
  const link = (name, text, badge) => html`
    <a href="#/${name}" aria-current=${page === name ? "page" : null}>${text}${badge > 0 && html`<b>${badge}</b>`}</a>
  `;
  return html`
    <nav class="sidebar" aria-label="Pages">
      <div class="brand">durable</div>
      ${link("runs", "Runs")}${link("inbox", "Inbox", asking)}${link("workflows", "Workflows")}
      <footer>
        <div title=${session?.journal}>${session?.name}${session?.allows.includes("answer") === false && " (read-only)"}</div>
        <button class="link" onClick=${() => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % 3])}>Theme: ${theme}</button>
        <button class="link" onClick=${() => (forgetToken(), dispatchEvent(new Event("token")))}>Sign out</button>
      </footer>
    </nav>
  `;
}

function SignIn({ error }) {
  const [hasTried, setTried] = useState(false);
  function submit(event) {
    event.preventDefault();
    keepToken(event.target.elements.token.value.trim());
    setTried(true);
    dispatchEvent(new Event("token"));
  }
  return html`
    <form class="card padded sign-in" onSubmit=${submit}>
      <div class="brand">durable</div>
      <p class="muted">Open the link that <code>durable ui</code> printed, or enter your token.</p>
      <input name="token" type="password" aria-label="Token" required autofocus pattern=" *[!-~]+ *" />
      <${Problem} error=${error.status !== 401 ? error : hasTried && { message: "That token is not known." }} />
      <button class="primary">Sign in</button>
    </form>
  `;
}

addEventListener("click", onRepeatedClick, true);
addEventListener("keydown", onHeldEnter, true);
addEventListener("keydown", onKey);
render(html`<${App} />`, document.getElementById("app"));
