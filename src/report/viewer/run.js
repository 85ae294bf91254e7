// One run: its header, the list of its cases, and the keys that move between them.

/** @param {Head} head */
function verdictOf(head) {
  if (head.live) return "running";
  if (head.state === "unfinished") return "unfinished";
  return wordForExit(head.exit_code);
}

/** @param {Head} head */
function shortIdOf(head) {
  return head.run_id.slice(0, 8);
}

/** @param {Place} place @param {Row} row */
function caseHref(place, row) {
  return href({ ...place, case: row.name, trial: "", check: "" });
}

/** @param {Place} place */
function overviewHref(place) {
  return href({ ...place, case: "", trial: "", check: "" });
}

/** @param {Row[]} rows @param {Place} place @param {import("preact").RefObject<HTMLInputElement | null>} searchBox */
function useShortcuts(rows, place, searchBox) {
  /** @param {number} index */
  const openCase = (index) => {
    if (rows[index]) location.hash = caseHref(place, rows[index]);
  };
  // The address may be ahead of `place`, when keys come faster than the page is drawn.
  const openIndex = () => rows.findIndex((row) => row.name === currentPlace().case);

  /** @param {KeyboardEvent} event */
  const onKeyDown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === searchBox.current) {
      if (event.key === "Enter") openCase(0);
      if (event.key === "Enter" || event.key === "Escape") document.querySelector("main")?.focus();
      return;
    }
    if (event.target instanceof Element && event.target.closest("input, textarea, select")) return;
    switch (event.key) {
      case "j":
        openCase(openIndex() + 1);
        break;
      case "k":
        openCase(openIndex() - 1);
        break;
      case "Escape":
        location.hash = overviewHref(place);
        break;
      case "/":
        event.preventDefault();
        searchBox.current?.focus();
        break;
    }
  };
  useLayoutEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}

/** @param {{status: ShownStatus | "flaky" | "stale", summary: Summary, place: Place}} props */
function StatusFilter({ status, summary, place }) {
  const count = summary[status];
  if (!count) return null;
  const isActive = place.status === status;
  const toggle = () => amendPlace({ status: isActive ? "" : status });
  return html`
    <button class="count ${toneOf(status)}" aria-pressed=${isActive} onClick=${toggle}>
      <b>${formatCount(count)}</b> ${status}
    </button>`;
}

/** @param {{head: Head, place: Place, actions?: View}} props */
function RunHeader({ head, place, actions }) {
  const duration = !head.live && formatSeconds(head.summary.duration_seconds);
  const facts = [head.servers, head.models, formatDate(head.timestamp), duration, shortIdOf(head)];
  const statuses = [...LISTING_ORDER, "stale", "flaky"];
  const isExcused = !head.live && head.exit_code === 0 && head.summary.failed > 0;
  const excuse = head.wordings.length ? "as a comparison" : "against its baseline";
  return html`
    <header class="run">
      <div class="grow">
        <h1>${head.suite} <${Pill} word=${verdictOf(head)} /> ${isExcused && html`<${Pill} word=${excuse} />`}</h1>
        <p class="faint">${joinFacts(facts)}</p>
      </div>
      <div class="buttons">
        ${statuses.map((status) => html`<${StatusFilter} status=${status} summary=${head.summary} place=${place} />`)}
        ${actions}
      </div>
    </header>`;
}

/**
 * In a matrix, the agent's part of the name gets a line of its own.
 * @param {{row: Row}} props
 */
function RowName({ row }) {
  const caseName = row.cell?.case ?? row.name;
  return html`${caseName}<small class="faint">${row.name.slice(caseName.length)}</small>`;
}

/** @param {{source: Source, matches: Matches, openRow?: Row, place: Place}} props */
function CaseList({ source, matches, openRow, place }) {
  const { rows, unread } = matches;
  const searchBox = useRef(/** @type {HTMLInputElement | null} */ (null));
  useShortcuts(rows, place, searchBox);

  // The list reaches a little past the open case, unless that is very far down.
  const openIndex = openRow ? rows.indexOf(openRow) : -1;
  const leastShown = Math.min(2000, openIndex + 20);
  const whyEmpty = source.head.live && !source.rows.length ? "No case has finished yet." : "No case matches.";
  /** @param {Row} row */
  const showRow = (row) => html`
    <a key=${row.name} href=${caseHref(place, row)} aria-current=${row === openRow}>
      <${Mark} status=${row.status} />
      <span class="grow"><${RowName} row=${row} /></span>
      <${Qualifiers} row=${row} />
      <time>${formatSeconds(row.seconds)}</time>
    </a>`;
  return html`
    <nav class="cases" aria-label="Cases">
      <input
        ref=${searchBox}
        type="search"
        aria-label="Search"
        placeholder="Search cases"
        value=${place.q ?? ""}
        onInput=${keepInPlace("q")}
      />
      <a class="overview" href=${overviewHref(place)} aria-current=${!openRow}>Overview</a>
      ${unread > 0 && html`<p class="faint waiting" role="status">Searching ${formatCount(unread)} more…</p>`}
      <${Paged} items=${rows} step=${200} atLeast=${leastShown} show=${showRow} />
      ${!rows.length && !unread && html`<p class="faint waiting">${whyEmpty}</p>`}
    </nav>`;
}

/**
 * What a reader has to know before trusting the run's verdict.
 * @param {{head: Head}} props
 */
function Banners({ head }) {
  const discarded = head.summary.discarded_trials ?? 0;
  const discards = discarded > 0 && `Discarded: ${counted(discarded, "attempt")} in which the simulated user erred.`;
  const notices = [head.excuse, ...head.notices, discards];
  return notices.map((notice) => notice && html`<p class="banner">${withCodeSpans(notice)}</p>`);
}

/**
 * Takes the focus when it appears, so that the keyboard scrolls it.
 * @param {{children: View}} props
 */
function MainPane({ children }) {
  const pane = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("input")) pane.current?.focus({ preventScroll: true });
    // In a narrow window it is the whole page that scrolls.
    scrollTo(0, 0);
  }, []);
  return html`<main ref=${pane} tabindex="0">${children}</main>`;
}

/** @param {{source: Source, place: Place, actions?: View}} props */
function RunView({ source, place, actions }) {
  const { head } = source;
  const matches = useMatches(source, place);
  const openRow = source.rows.find((row) => row.name === place.case);
  useEffect(() => {
    document.title = printable(`${openRow?.name ?? head.suite} · mcp-t`);
    document.querySelector(".cases [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [openRow?.name]);

  const content = openRow
    ? html`<${CaseView} source=${source} row=${openRow} place=${place} />`
    : html`<${Overview} source=${source} rows=${matches.rows} place=${place} />`;
  return html`
    <${RunHeader} head=${head} place=${place} actions=${actions} />
    <${StatusBar} counts=${head.summary} />
    <${Banners} head=${head} />
    <div class="panes ${openRow ? "open" : ""} ${openRow && place.trial === "all" ? "alone" : ""}">
      <${CaseList} source=${source} matches=${matches} openRow=${openRow} place=${place} />
      <${MainPane} key=${openRow?.name ?? ""}>
        ${openRow && html`<a class="back" href=${overviewHref(place)}>← All cases</a>`}
        ${content}
      <//>
    </div>`;
}
