// One run: the list of its cases, and what failed and why.

const STATUSES = /** @type {Status[]} */ (["failed", "error", "passed", "skipped"]);

/** @param {Head} head */
const verdictOf = (head) => (head.live ? "running" : head.state === "unfinished" ? "unfinished" : ({ 0: "passed", 1: "failed", 130: "interrupted" }[head.exit_code] ?? "error"));

/** @param {{compared: Compared}} props */
const ComparisonView = ({ compared }) => html`<${Section} title=${compared.title}><p class="note ${compared.regressions ? "bad" : ""}"><b>${compared.outcome}</b></p>
  <${Table} sheet=${compared.cases} /><${Table} sheet=${compared.tools} />${compared.warnings.map((warning) => html`<p class="note doubt">${warning}</p>`)}<//>`;

/** @param {{head: Head, rows: Row[], place: Place}} props */
function Overview({ head, rows, place }) {
  const setbacks = rows.filter((row) => row.status === "failed" || row.status === "error");
  const card = (/** @type {Row} */ row) => html`<a class="setback ${TONES[row.status]}" href=${href({ ...place, case: row.name })}>
    <span><b>${row.name}</b> <${Pill} word=${row.status} /> ${row.trials && html`<span class="faint">${row.trials.passed} of ${row.trials.passed + row.trials.failed + row.trials.error} trials passed</span>`}</span>
    ${row.cause && html`<span>${row.cause[0].toUpperCase() + row.cause.slice(1)}</span>`}<code>${row.detail}</code></a>`;
  return html`<article>
    ${!head.live && head.troubles.map((trouble) => html`<p class="note doubt">${trouble}</p>`)}
    ${setbacks.length > 0 && html`<${Section} title="What failed, and why"><${Paged} items=${setbacks} step=${20} show=${card} /><//>`}
    ${head.exit_code === 0 && !head.summary.failed && html`<p class="note good"><b>${head.outcome}.</b> Open a case to see its evidence.</p>`}
    ${head.comparison && html`<${ComparisonView} compared=${head.comparison} />`}
    <${Table} title="Agents" sheet=${head.agents} /><${Table} title="Tools" sheet=${head.tools} /><${UsageTable} usage=${head.summary.usage} />
    <p class="faint keys"><kbd>j</kbd> <kbd>k</kbd> next and previous case · <kbd>/</kbd> search · <kbd>Esc</kbd> overview</p></article>`;
}

/** @param {Row[]} rows @param {Place} place @param {import("preact").RefObject<HTMLInputElement | null>} search */
function useKeys(rows, place, search) {
  preactHooks.useLayoutEffect(() => {
    const press = (/** @type {KeyboardEvent} */ event) => {
      const isTyping = event.target === search.current;
      const step = { j: 1, k: -1 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey || (isTyping && !["Escape", "Enter"].includes(event.key))) return;
      const next = isTyping ? event.key === "Enter" && rows[0] : step && rows[rows.findIndex((row) => row.name === here().case) + step];
      if (next) location.hash = href({ ...place, case: next.name, trial: "" });
      if (isTyping) search.current?.blur();
      else if (event.key === "Escape") location.hash = href({ ...place, case: "", trial: "" });
      else if (event.key === "/") {
        event.preventDefault();
        search.current?.focus();
      }
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}

/** @param {{source: Source, place: Place, actions?: View}} props */
function RunView({ source, place, actions }) {
  const { head } = source;
  const search = useRef(/** @type {HTMLInputElement | null} */ (null));
  const rows = useMemo(() => {
    const words = (place.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const isWanted = (/** @type {Row} */ row, /** @type {number} */ index) =>
      (!place.status || row.status === place.status || (place.status === "flaky" && row.flaky)) && words.every((word) => source.text(row, index).includes(word));
    return source.rows.filter(isWanted).sort((a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status));
  }, [source, place.q, place.status]);
  const open = source.rows.find((row) => row.name === place.case);
  useKeys(rows, place, search);
  useEffect(() => {
    document.title = printable(`${open?.name ?? head.suite} · mcp-t`);
    document.querySelector(".cases [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [open?.name]);
  const filter = (/** @type {Status | "flaky"} */ status) => head.summary[status] > 0 &&
    html`<button class="count ${TONES[status] ?? ""}" aria-pressed=${place.status === status} onClick=${() => amend({ status: place.status === status ? "" : status })}><b>${head.summary[status].toLocaleString()}</b> ${status}</button>`;
  const item = (/** @type {Row} */ row) => html`<a key=${row.name} href=${href({ ...place, case: row.name, trial: "" })} aria-current=${row === open}>
    <${Mark} status=${row.status} /><span class="grow">${row.name}</span>${row.flaky && html`<${Pill} word="flaky" />`}<time>${seconds(row.seconds)}</time></a>`;
  return html`<header class="run"><div class="grow"><h1>${head.suite} <${Pill} word=${verdictOf(head)} /></h1>
      <p class="faint">${[head.servers, head.models, when(head.timestamp), !head.live && seconds(head.summary.duration_seconds), head.run_id.slice(0, 8)].filter(Boolean).join(" · ")}</p></div>
      <div class="buttons">${STATUSES.map(filter)}${filter("flaky")}${actions}</div></header>
    <${Bar} counts=${head.summary} />${head.notices.map((notice) => html`<p class="banner">${notice}</p>`)}
    <div class="panes ${open ? "open" : ""}">
      <nav class="cases" aria-label="Cases">
        <input ref=${search} type="search" aria-label="Search" placeholder="Search cases" value=${place.q ?? ""} onInput=${() => amend({ q: search.current?.value })} />
        <a class="overview" href=${href({ ...place, case: "", trial: "" })} aria-current=${!open}>Overview</a>
        <${Paged} items=${rows} step=${200} atLeast=${Math.min(2000, rows.indexOf(/** @type {Row} */ (open)) + 20)} show=${item} />
        ${!rows.length && html`<p class="faint waiting">${head.live && !source.rows.length ? "No case has finished yet." : "No case matches."}</p>`}</nav>
      <main key=${open?.name}>${open && html`<a class="back" href=${href({ ...place, case: "", trial: "" })}>← All cases</a>`}
        ${open ? html`<${CaseView} source=${source} row=${open} place=${place} />` : html`<${Overview} head=${head} rows=${rows} place=${place} />`}</main></div>`;
}
