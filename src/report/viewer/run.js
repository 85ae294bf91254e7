// One run: the list of its cases, and what failed and why.

/** @type {Status[]} */
const LISTING_ORDER = ["failed", "error", "passed", "skipped"];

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
  return href({ ...place, case: row.name, trial: "" });
}

/** @param {Place} place */
function overviewHref(place) {
  return href({ ...place, case: "", trial: "" });
}

/** @param {{compared: Compared}} props */
function ComparisonView({ compared }) {
  return html`
    <${Section} title=${compared.title}>
      <p class="note ${compared.regressions ? "bad" : ""}"><b>${compared.outcome}</b></p>
      <${Table} sheet=${compared.cases} />
      <${Table} sheet=${compared.tools} />
      <${Table} sheet=${compared.setup} />
      ${compared.warnings.map((warning) => html`<${Warning}>${warning}<//>`)}
    <//>`;
}

/** @param {{row: Row, place: Place}} props */
function FailureCard({ row, place }) {
  const { trials } = row;
  const trialCount = trials && trials.passed + trials.failed + trials.error;
  const tally = trials && html`<span class="faint">${trials.passed} of ${trialCount} trials passed</span>`;
  return html`
    <a class="setback ${toneOf(row.status)}" href=${href({ ...place, case: row.name })}>
      <span><b>${row.name}</b> <${Pill} word=${row.status} /> ${tally}</span>
      ${row.cause && html`<span>${capitalized(row.cause)}</span>`}
      <code>${row.detail}</code>
    </a>`;
}

/** @param {{head: Head, rows: Row[], place: Place}} props */
function Overview({ head, rows, place }) {
  const failures = rows.filter((row) => row.status === "failed" || row.status === "error");
  const isSuccess = head.exit_code === 0 && !head.summary.failed;
  /** @param {Row} row */
  const showFailure = (row) => html`<${FailureCard} row=${row} place=${place} />`;
  return html`
    <article>
      ${!head.live && head.troubles.map((trouble) => html`<${Warning}>${trouble}<//>`)}
      ${failures.length > 0 && html`
        <${Section} title="What failed, and why">
          <${Paged} items=${failures} step=${20} show=${showFailure} />
        <//>`}
      ${isSuccess && html`<p class="note good"><b>${head.outcome}.</b> Open a case to see its evidence.</p>`}
      ${head.comparison && html`<${ComparisonView} compared=${head.comparison} />`}
      <${Table} title="Agents" sheet=${head.agents} />
      <${Table} title="Tools" sheet=${head.tools} />
      <${UsageTable} usage=${head.summary.usage} />
      <p class="faint keys">
        <kbd>j</kbd> <kbd>k</kbd> next and previous case · <kbd>/</kbd> search · <kbd>Esc</kbd> overview
      </p>
    </article>`;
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
      if (event.key === "Enter" || event.key === "Escape") searchBox.current?.blur();
      return;
    }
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

/**
 * The rows that the search and the status filter let through, failures first.
 * @param {Source} source @param {Place} place
 */
function matchingRows(source, place) {
  const words = (place.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {Row} row */
  const hasStatus = (row) => !place.status || row.status === place.status || (place.status === "flaky" && row.flaky);
  /** @param {Row} row @param {number} index */
  const hasWords = (row, index) => words.every((word) => source.text(row, index).includes(word));
  return source.rows
    .filter((row, index) => hasStatus(row) && hasWords(row, index))
    .sort((left, right) => LISTING_ORDER.indexOf(left.status) - LISTING_ORDER.indexOf(right.status));
}

/** @param {{status: Status | "flaky", summary: Summary, place: Place}} props */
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
  const statuses = [...LISTING_ORDER, "flaky"];
  return html`
    <header class="run">
      <div class="grow">
        <h1>${head.suite} <${Pill} word=${verdictOf(head)} /></h1>
        <p class="faint">${joinFacts(facts)}</p>
      </div>
      <div class="buttons">
        ${statuses.map((status) => html`<${StatusFilter} status=${status} summary=${head.summary} place=${place} />`)}
        ${actions}
      </div>
    </header>`;
}

/** @param {{source: Source, rows: Row[], openRow?: Row, place: Place}} props */
function CaseList({ source, rows, openRow, place }) {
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
      <span class="grow">${row.name}</span>
      ${row.flaky && html`<${Pill} word="flaky" />`}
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
      <${Paged} items=${rows} step=${200} atLeast=${leastShown} show=${showRow} />
      ${!rows.length && html`<p class="faint waiting">${whyEmpty}</p>`}
    </nav>`;
}

/** @param {{source: Source, place: Place, actions?: View}} props */
function RunView({ source, place, actions }) {
  const { head } = source;
  const rows = useMemo(() => matchingRows(source, place), [source, place.q, place.status]);
  const openRow = source.rows.find((row) => row.name === place.case);
  useEffect(() => {
    document.title = printable(`${openRow?.name ?? head.suite} · mcp-t`);
    document.querySelector(".cases [aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [openRow?.name]);

  const content = openRow
    ? html`<${CaseView} source=${source} row=${openRow} place=${place} />`
    : html`<${Overview} head=${head} rows=${rows} place=${place} />`;
  return html`
    <${RunHeader} head=${head} place=${place} actions=${actions} />
    <${StatusBar} counts=${head.summary} />
    ${head.notices.map((notice) => html`<p class="banner">${notice}</p>`)}
    <div class="panes ${openRow ? "open" : ""}">
      <${CaseList} source=${source} rows=${rows} openRow=${openRow} place=${place} />
      <main key=${openRow?.name}>
        ${openRow && html`<a class="back" href=${overviewHref(place)}>← All cases</a>`}
        ${content}
      </main>
    </div>`;
}
