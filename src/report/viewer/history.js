// All stored runs, and two of them compared.

const PLOT_HEIGHT = 130;

/** @returns {Promise<Head[]>} */
function loadHeads() {
  return api("runs");
}

/** @param {string} id @returns {Promise<Source>} */
async function loadRun(id) {
  const path = `runs/${encodeURIComponent(id)}`;
  return {
    ...(await api(path)),
    detail: (row) => api(`${path}/case`, { name: row.name }),
    text: (row) => [row.name, row.detail, row.cause, ...row.tags].join("\n").toLowerCase(),
    trialExtras(row, detail, trial) {
      /** @param {Verdict} verdict */
      const saveLabel = (verdict) => api(`${path}/label`, { name: row.name, trial, verdict });
      const isJudged = detail.entry.trials[trial].success_criteria;
      return isJudged && html`<${Labelling} given=${detail.labels?.[trial]} saveLabel=${saveLabel} />`;
    },
  };
}

/** @param {string} beforeId @param {string} afterId @returns {Promise<Compared>} */
function loadComparison(beforeId, afterId) {
  return api(`compare/${encodeURIComponent(beforeId)}/${encodeURIComponent(afterId)}`);
}

/**
 * @param {HTMLElement} element
 * @param {(number | null)[]} values
 * @param {{format: (value: number) => string, top?: number, onPoint: (index?: number | null) => void}} options
 */
function drawPlot(element, values, { format, top, onPoint }) {
  // These colours read well in both themes, which a canvas does not follow.
  /** @type {uPlot.Axis} */
  const valueAxis = {
    stroke: "#858c99",
    grid: { stroke: "#858c9926", width: 1 },
    ticks: { show: false },
    font: "11px system-ui",
    size: 62,
    space: 28,
    values: (_plot, ticks) => ticks.map(format),
  };
  const line = {
    stroke: "#6470f3",
    fill: "#6470f31f",
    width: 2,
    spanGaps: true,
    points: { show: values.length < 60, size: 6, fill: "#6470f3" },
  };
  /** @type {uPlot.Options} */
  const options = {
    width: element.clientWidth,
    height: PLOT_HEIGHT,
    legend: { show: false },
    cursor: { drag: { x: false }, y: false },
    padding: [8, 10, 8, 0],
    scales: {
      x: { time: false },
      y: { range: (_plot, _least, most) => [0, top ?? (most || 1) * 1.1] },
    },
    axes: [{ show: false }, valueAxis],
    series: [{}, line],
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx)] },
  };
  return new uPlot(options, [[...values.keys()], values], element);
}

/**
 * One measure over the runs. Its caption has the value under the pointer, or else the latest.
 * @param {object} props
 * @param {string} props.title
 * @param {Head[]} props.runs
 * @param {(head: Head) => number | null} props.measure
 * @param {(value: number) => string} props.format
 * @param {number} [props.top]
 */
function Plot({ title, runs, measure, format, top }) {
  const box = useRef(/** @type {HTMLDivElement | null} */ (null));
  const values = runs.map(measure);
  const [pointedIndex, setPointedIndex] = useState(/** @type {number | null | undefined} */ (null));
  useEffect(() => {
    const element = /** @type {HTMLDivElement} */ (box.current);
    const plot = drawPlot(element, values, { format, top, onPoint: setPointedIndex });
    const resizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: PLOT_HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      plot.destroy();
    };
  }, [values.join()]);

  const pointedRun = typeof pointedIndex === "number" && runs[pointedIndex];
  const shownValue = values[pointedIndex ?? values.length - 1];
  return html`
    <figure>
      <figcaption>
        <span class="faint grow">${title}${pointedRun ? `, ${formatDate(pointedRun.timestamp)}` : ""}</span>
        <b>${typeof shownValue === "number" ? format(shownValue) : "–"}</b>
      </figcaption>
      <div ref=${box} />
    </figure>`;
}

/**
 * The sum over all roles, which is unknown if that of any role is.
 * @param {Head} head @param {(used: Usage) => number | null} amountOf
 */
function totalUsage(head, amountOf) {
  const amounts = Object.values(head.summary.usage).map(amountOf);
  if (!amounts.length || amounts.includes(null)) return null;
  return amounts.reduce((sum, amount) => (sum ?? 0) + (amount ?? 0));
}

/** @param {Head} head */
function costOf(head) {
  return totalUsage(head, (used) => used.cost_usd);
}

/** @param {Head} head */
function tokensOf(head) {
  return totalUsage(head, (used) => used.input_tokens && used.input_tokens + (used.output_tokens ?? 0));
}

/** @param {Head} head */
function passRateOf(head) {
  const { passed, failed } = head.summary;
  const decided = passed + failed;
  return decided ? passed / decided : null;
}

/**
 * The mean seconds of a tool call.
 * @param {Head} head
 */
function latencyOf(head) {
  const { tools = [] } = head.summary;
  const milliseconds = tools.reduce((sum, tool) => sum + tool.mean_ms * tool.calls, 0);
  const calls = tools.reduce((sum, tool) => sum + tool.calls, 0);
  return milliseconds / calls / 1000 || null;
}

/** @param {{runs: Head[]}} props */
function Plots({ runs }) {
  const hasCosts = runs.some((head) => costOf(head) !== null);
  const hasTokens = runs.some((head) => tokensOf(head) !== null);
  const spending =
    hasTokens && !hasCosts
      ? { title: "Tokens", measure: tokensOf, format: formatCount }
      : { title: "Cost", measure: costOf, format: formatDollars };
  return html`
    <div class="plots">
      <${Plot} title="Pass rate" runs=${runs} measure=${passRateOf} format=${formatPercent} top=${1} />
      <${Plot} title="Mean tool latency" runs=${runs} measure=${latencyOf} format=${formatSeconds} />
      <${Plot} runs=${runs} ...${spending} />
    </div>`;
}

/** @param {{head: Head, isPicked: boolean, togglePick: (head: Head) => void}} props */
function StoredRun({ head, isPicked, togglePick }) {
  return html`
    <div class="stored">
      <input type="checkbox" aria-label="Compare this run" checked=${isPicked} onChange=${() => togglePick(head)} />
      <a href=${href({ run: head.id })}>
        <${Pill} word=${verdictOf(head)} />
        <span class="grow">
          <b>${head.suite}</b> <span class="faint">${joinFacts([head.servers, head.models])}</span>
        </span>
        <span>${head.live ? `${head.summary.total_tests} so far` : head.outcome}</span>
        <${StatusBar} counts=${head.summary} />
        <time>${formatDate(head.timestamp)}</time>
      </a>
    </div>`;
}

/** @param {{picked: Head[]}} props */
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
  const [picked, setPicked] = useState(/** @type {Head[]} */ ([]));
  if (!allRuns) return html`<${Waiting} error=${error} />`;
  if (!allRuns.length) return html`<${NoRuns} />`;

  const suites = [...new Set(allRuns.map((head) => head.suite))];
  const listedRuns = allRuns.filter((head) => !place.suite || head.suite === place.suite);
  const plottedSuite = place.suite ?? allRuns[0].suite;
  const plottedRuns = allRuns.filter((head) => head.suite === plottedSuite && head.state !== "unfinished").reverse();

  /** @param {Head} head */
  const isPicked = (head) => picked.some((other) => other.id === head.id);
  /** @param {Head} head */
  const togglePick = (head) => {
    if (isPicked(head)) {
      setPicked(picked.filter((other) => other.id !== head.id));
    } else {
      // A third pick takes the place of the first.
      setPicked([...picked.slice(-1), head]);
    }
  };
  /** @param {Head} head */
  const showRun = (head) =>
    html`<${StoredRun} key=${head.id} head=${head} isPicked=${isPicked(head)} togglePick=${togglePick} />`;
  return html`
    <main class="page">
      <div class="buttons">
        <h1 class="grow">Runs</h1>
        <select aria-label="Suite" value=${place.suite ?? ""} onChange=${keepInPlace("suite")}>
          <option value="">All suites</option>
          <${Options} values=${suites} />
        </select>
        <${CompareButton} picked=${picked} />
      </div>
      <${Section} title=${plottedSuite}><${Plots} runs=${plottedRuns} /><//>
      <div class="card"><${Paged} items=${listedRuns} step=${50} show=${showRun} /></div>
    </main>`;
}

/** @typedef {{before: Row, after: Row}} RowPair One case in two runs. */

/**
 * The cases that both runs have. Those whose status changed come first, and then those with a model.
 * @param {Source} beforeRun @param {Source} afterRun
 */
function sharedCases(beforeRun, afterRun) {
  /** @param {Row} row */
  const caseKey = (row) => JSON.stringify([row.suite_id, row.test_id]);
  const earlierRows = Map.groupBy(beforeRun.rows, caseKey);
  /** @type {RowPair[]} */
  const pairs = [];
  for (const after of afterRun.rows) {
    const candidates = earlierRows.get(caseKey(after));
    if (!candidates) continue;
    const before = candidates.find((row) => row.model === after.model) ?? candidates[0];
    pairs.push({ before, after });
  }
  /** @param {RowPair} pair */
  const statusRank = ({ before, after }) => (before.status === after.status ? 1 : 0);
  /** @param {RowPair} pair */
  const modelRank = ({ after }) => (after.model ? 0 : 1);
  return pairs.sort((left, right) => statusRank(left) - statusRank(right) || modelRank(left) - modelRank(right));
}

/** @param {{beforeRun: Source, afterRun: Source, pair: RowPair}} props */
function CasePair({ beforeRun, afterRun, pair }) {
  const load = () => Promise.all([beforeRun.detail(pair.before), afterRun.detail(pair.after)]);
  const { value: details, error } = useLoaded(load, [pair.after]);
  if (!details) return html`<${Waiting} error=${error} />`;

  const [before, after] = details;
  const columns = [
    columnOf(before, leadTrialIndex(before.entry), `Before, ${shortIdOf(beforeRun.head)}`),
    columnOf(after, leadTrialIndex(after.entry), `After, ${shortIdOf(afterRun.head)}`),
  ];
  return html`<${SideBySide} columns=${columns.filter((column) => column.trial)} />`;
}

/** @param {{beforeRun: Source, afterRun: Source, place: Place}} props */
function ComparedTranscripts({ beforeRun, afterRun, place }) {
  const pairs = sharedCases(beforeRun, afterRun);
  if (!pairs.length) return null;
  const shown = pairs.find((pair) => pair.after.name === place.case) ?? pairs[0];
  /** @param {RowPair} pair */
  const showOption = ({ before, after }) =>
    html`<option value=${after.name}>${after.name}: ${before.status} → ${after.status}</option>`;
  return html`
    <${Section} title="Transcripts">
      <p>
        <select aria-label="Case" value=${shown.after.name} onChange=${keepInPlace("case")}>
          ${pairs.map(showOption)}
        </select>
      </p>
      <${CasePair} beforeRun=${beforeRun} afterRun=${afterRun} pair=${shown} />
    <//>`;
}

/** @param {{place: Place}} props */
function CompareView({ place }) {
  const { before: beforeId = "", after: afterId = "" } = place;
  const load = () => Promise.all([loadRun(beforeId), loadRun(afterId), loadComparison(beforeId, afterId)]);
  const { value, error } = useLoaded(load, [beforeId, afterId]);
  if (!value) return html`<${Waiting} error=${error} />`;

  const [beforeRun, afterRun, compared] = value;
  const beforeLink = html`<a href=${href({ run: beforeId })}>${formatDate(beforeRun.head.timestamp)}</a>`;
  const afterLink = html`<a href=${href({ run: afterId })}>${formatDate(afterRun.head.timestamp)}</a>`;
  return html`
    <main class="page">
      <h1>${afterRun.head.suite}</h1>
      <p class="faint">${beforeLink} → ${afterLink}</p>
      <${ComparisonView} compared=${compared} />
      <${ComparedTranscripts} beforeRun=${beforeRun} afterRun=${afterRun} place=${place} />
    </main>`;
}
