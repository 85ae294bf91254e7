// All stored runs.

/** @returns {Promise<(StoredHead | UnreadableRun)[]>} */
function loadHeads() {
  return api("runs");
}

/** @param {StoredHead | UnreadableRun} listed @returns {listed is StoredHead} */
function isReadable(listed) {
  return !("unreadable" in listed);
}

/**
 * The title of each suite, by its id: its latest name, with the id where another suite has that name too.
 * @param {StoredHead[]} newestFirst
 */
function suiteTitles(newestFirst) {
  const latest = [...Map.groupBy(newestFirst, (head) => head.suite_id).values()].map(([head]) => head);
  const byName = Map.groupBy(latest, (head) => head.suite);
  /** @param {StoredHead} head */
  const titleOf = (head) => (byName.get(head.suite)?.length === 1 ? head.suite : `${head.suite} (${head.suite_id})`);
  return new Map(latest.map((head) => [head.suite_id, titleOf(head)]));
}

/**
 * What the run's counts do not tell.
 * @param {{head: StoredHead}} props
 */
function RunCaveats({ head }) {
  const { stale, discarded_trials: discarded } = head.summary;
  const caveats = [head.damaged && "damaged", stale && `${stale} stale`, discarded && `${discarded} discarded`];
  return caveats.filter(Boolean).map((caveat) => html`<span class="pill doubt">${caveat}</span>`);
}

/** @param {{head: StoredHead, title?: string, isPicked: boolean, togglePick: (head: StoredHead) => void}} props */
function StoredRun({ head, title, isPicked, togglePick }) {
  const finished = head.summary.total_tests - (head.summary.running ?? 0);
  return html`
    <div class="stored">
      <input type="checkbox" aria-label="Compare this run" checked=${isPicked} onChange=${() => togglePick(head)} />
      <a href=${href({ run: head.id })}>
        <${Pill} word=${verdictOf(head)} />
        <span class="grow"><b>${title}</b> <span class="faint">${joinFacts([head.servers, head.models])}</span></span>
        <${RunCaveats} head=${head} />
        <span>${head.live ? `${finished} done so far` : head.outcome}</span>
        <${StatusBar} counts=${head.summary} />
        <time>${formatDate(head.timestamp)}</time>
        ${head.wording_outcomes.map((outcome) => html`<span class="wording">Wording: ${outcome}</span>`)}
      </a>
    </div>`;
}

/** @param {{run: UnreadableRun}} props */
function DamagedRun({ run }) {
  return html`
    <div class="stored damaged">
      <input type="checkbox" aria-label="A damaged run cannot be compared" disabled />
      <div>
        <span class="pill doubt">damaged</span>
        <span class="grow">${withCodeSpans(capitalized(run.unreadable))}</span>
        <time>${formatDate(run.timestamp)}</time>
      </div>
    </div>`;
}

/** @param {{picked: StoredHead[]}} props */
function CompareButton({ picked }) {
  const [before, after] = picked.toSorted((left, right) => Date.parse(left.timestamp) - Date.parse(right.timestamp));
  const compare = () => {
    location.hash = href({ view: "compare", before: before.id, after: after.id });
  };
  return html`
    <button class="primary" disabled=${!after} onClick=${compare}>
      ${after ? "Compare" : "Tick two to compare"}
    </button>`;
}

function NoRuns() {
  return html`
    <main class="page">
      <h1>No runs yet</h1>
      <p><a href="#view=start">Start one</a>, or run <code>mcp-t run demo</code>.</p>
    </main>`;
}

/** @param {{place: Place}} props */
function HistoryView({ place }) {
  const { value: allRuns, error } = useLoaded(loadHeads, [], () => true);
  const [picked, setPicked] = useState(/** @type {StoredHead[]} */ ([]));
  if (!allRuns) return html`<main class="page"><${Waiting} error=${error} /></main>`;
  if (!allRuns.length) return html`<${Outdated} error=${error} /><${NoRuns} />`;

  const heads = allRuns.filter(isReadable);
  const titles = suiteTitles(heads);
  // A run that cannot be read may be of any suite.
  const listedRuns = allRuns.filter((run) => !place.suite || !isReadable(run) || run.suite_id === place.suite);
  const plottedSuite = place.suite ?? heads[0]?.suite_id;
  const plottedRuns = heads.filter((head) => head.suite_id === plottedSuite && !head.live).reverse();

  /** @param {StoredHead} head */
  const isPicked = (head) => picked.some((other) => other.id === head.id);
  /** @param {StoredHead} head */
  const togglePick = (head) => {
    if (isPicked(head)) {
      setPicked(picked.filter((other) => other.id !== head.id));
    } else {
      // A third pick takes the place of the first.
      setPicked([...picked.slice(-1), head]);
    }
  };
  /** @param {StoredHead | UnreadableRun} run */
  const showRun = (run) => {
    if (!isReadable(run)) return html`<${DamagedRun} key=${run.id} run=${run} />`;
    const title = titles.get(run.suite_id);
    return html`<${StoredRun} key=${run.id} head=${run} title=${title} isPicked=${isPicked(run)} togglePick=${togglePick} />`;
  };
  return html`
    <${Outdated} error=${error} />
    <main class="page">
      <div class="buttons">
        <h1 class="grow nowrap">Runs</h1>
        <select aria-label="Suite" value=${place.suite ?? ""} onChange=${keepInPlace("suite")}>
          <option value="">All suites</option>
          ${[...titles].map(([id, title]) => html`<option value=${id}>${title}</option>`)}
        </select>
        <${CompareButton} picked=${picked} />
      </div>
      ${plottedRuns.length > 0 && html`<${Section} title=${titles.get(plottedSuite)}><${Plots} runs=${plottedRuns} /><//>`}
      <div class="card"><${Paged} items=${listedRuns} step=${50} show=${showRun} /></div>
    </main>`;
}
