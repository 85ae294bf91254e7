// The page: a report that holds its run, or the views of `mcp-t ui`.

/** @returns {Source | undefined} */
function embeddedRun() {
  const lines = (/** @type {string} */ id) => document.getElementById(id)?.textContent?.trimEnd().split("\n");
  const [head, ...rows] = lines("rows")?.map((line) => JSON.parse(line)) ?? [];
  /** @type {string[] | undefined} */
  let details;
  /** @type {string[]} */
  const lowered = [];
  const line = (/** @type {number} */ index) => (details ??= lines("details"))?.[index] ?? "";
  // Without its keys, which would match in every case.
  const text = (/** @type {Row} */ row, /** @type {number} */ index) => (lowered[index] ??= (row.name + line(index).replace(/(?<=[{,])"\w+":/g, "").replaceAll("\\u003c", "<")).toLowerCase());
  return head && { head, rows, text, detail: async (row) => parseJson(line(rows.indexOf(row))) };
}

/** @param {{place: Place}} props */
function ServedRun({ place }) {
  const { value: source, error } = useLoaded(() => servedRun(place.run ?? ""), [place.run], (run) => run.head.live);
  const { value: launched } = useLoaded(() => /** @type {Promise<Launched>} */ (api("launch")), [place.run]);
  const stop = source?.head.live && launched?.id === place.run && html`<button onClick=${() => api("stop", {})}>Stop</button>`;
  return source ? html`<${RunView} source=${source} place=${place} actions=${stop} />` : html`<${Waiting} error=${error} />`;
}

function ThemeSwitch() {
  const { style } = document.documentElement;
  const isDark = () => (style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
  return html`<button aria-label="Switch between light and dark" onClick=${() => (style.colorScheme = isDark() ? "light" : "dark")}>◐</button>`;
}

/** @param {{embedded?: Source}} props */
function App({ embedded }) {
  const place = usePlace();
  const [trouble, retry] = preactHooks.useErrorBoundary();
  useEffect(() => trouble && retry(), [place]);
  const link = (/** @type {string} */ title, /** @type {string[]} */ views) => html`<a href=${href({ view: views[0] })} aria-current=${views.includes(place.view ?? "")}>${title}</a>`;
  const served = { start: StartView, compare: CompareView, tools: place.server ? ServerView : ServerList }[place.view ?? ""] ?? (place.run ? ServedRun : HistoryView);
  return html`<nav class="top"><a class="brand" href="#">mcp-t</a>${!embedded && [link("Runs", ["", "compare"]), link("Start a run", ["start"]), link("Servers", ["tools"])]}<span class="grow" /><${ThemeSwitch} /></nav>
    ${trouble ? html`<${Waiting} error="This cannot be shown (${trouble.message}). The run's JSON file has all of it." />` : embedded ? html`<${RunView} source=${embedded} place=${place} />` : html`<${served} place=${place} />`}`;
}

preact.render(html`<${App} embedded=${embeddedRun()} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
