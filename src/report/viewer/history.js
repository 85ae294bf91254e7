// All stored runs, and two of them compared.

/** @param {string} id @returns {Promise<Source>} */
async function servedRun(id) {
  const path = `runs/${encodeURIComponent(id)}`;
  return {
    ...(await api(path)),
    detail: (row) => api(`${path}/case`, { name: row.name }),
    text: (row) => [row.name, row.detail, row.cause, ...row.tags].join("\n").toLowerCase(),
    label: (row, trial, verdict) => api(`${path}/label`, { name: row.name, trial, verdict }),
  };
}

/** @param {{title: string, runs: Head[], value: (head: Head) => number | null, format: (value: number) => string, top?: number}} props */
function Plot({ title, runs, value, format, top }) {
  const box = useRef(/** @type {HTMLDivElement | null} */ (null));
  const values = runs.map(value);
  const [pointed, setPointed] = useState(/** @type {number | null | undefined} */ (null));
  useEffect(() => {
    const element = /** @type {HTMLDivElement} */ (box.current);
    // These read well in both themes, which a canvas does not follow.
    const axis = { stroke: "#858c99", grid: { stroke: "#858c9926", width: 1 }, ticks: { show: false }, font: "11px system-ui" };
    const plot = new uPlot(
      {
        width: element.clientWidth, height: 130, legend: { show: false }, cursor: { drag: { x: false }, y: false }, padding: [8, 10, 8, 0],
        scales: { x: { time: false }, y: { range: (_, __, most) => [0, top ?? (most || 1) * 1.1] } },
        axes: [{ show: false }, { ...axis, size: 62, space: 28, values: (_, ticks) => ticks.map(format) }],
        series: [{}, { stroke: "#6470f3", fill: "#6470f31f", width: 2, spanGaps: true, points: { show: values.length < 60, size: 6, fill: "#6470f3" } }],
        hooks: { setCursor: [(own) => setPointed(own.cursor.idx)] },
      },
      [[...values.keys()], values],
      element,
    );
    const resizing = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: 130 }));
    resizing.observe(element);
    return () => (resizing.disconnect(), plot.destroy());
  }, [values.join()]);
  const shown = values[pointed ?? values.length - 1];
  return html`<figure><figcaption><span class="faint grow">${title}${typeof pointed === "number" && runs[pointed] ? `, ${when(runs[pointed].timestamp)}` : ""}</span><b>${typeof shown === "number" ? format(shown) : "–"}</b></figcaption><div ref=${box} /></figure>`;
}

/** @param {{runs: Head[]}} props */
function Plots({ runs }) {
  /** @type {(head: Head, part: (used: Usage) => number | null) => number | null} */
  const sum = (head, part) => {
    const parts = Object.values(head.summary.usage).map(part);
    return !parts.length || parts.includes(null) ? null : parts.reduce((a, b) => (a ?? 0) + (b ?? 0));
  };
  const cost = (/** @type {Head} */ head) => sum(head, (used) => used.cost_usd);
  const tokens = (/** @type {Head} */ head) => sum(head, (used) => used.input_tokens && used.input_tokens + (used.output_tokens ?? 0));
  const rate = (/** @type {Head} */ { summary }) => (summary.passed + summary.failed ? summary.passed / (summary.passed + summary.failed) : null);
  const latency = (/** @type {Head} */ { summary: { tools = [] } }) => tools.reduce((ms, tool) => ms + tool.mean_ms * tool.calls, 0) / tools.reduce((calls, tool) => calls + tool.calls, 0) / 1000 || null;
  const isPriced = runs.some((head) => cost(head) !== null) || runs.every((head) => tokens(head) === null);
  return html`<div class="plots"><${Plot} title="Pass rate" runs=${runs} value=${rate} format=${percent} top=${1} />
    <${Plot} title="Mean tool latency" runs=${runs} value=${latency} format=${seconds} />
    <${Plot} title=${isPriced ? "Cost" : "Tokens"} runs=${runs} value=${isPriced ? cost : tokens} format=${isPriced ? dollars : (/** @type {number} */ count) => count.toLocaleString()} /></div>`;
}

/** @param {{place: Place}} props */
function HistoryView({ place }) {
  const { value: all, error } = useLoaded(() => /** @type {Promise<Head[]>} */ (api("runs")), [], () => true);
  const [picked, setPicked] = useState(/** @type {Head[]} */ ([]));
  if (!all) return html`<${Waiting} error=${error} />`;
  if (!all.length) return html`<main class="page"><h1>No runs yet</h1><p><a href="#view=start">Start one</a>, or run <code>mcp-t run demo</code>.</p></main>`;
  const runs = all.filter((head) => !place.suite || head.suite === place.suite);
  const plotted = place.suite ?? all[0].suite;
  const isPicked = (/** @type {Head} */ head) => picked.some((other) => other.id === head.id);
  const pick = (/** @type {Head} */ head) => setPicked(isPicked(head) ? picked.filter((other) => other.id !== head.id) : [...picked.slice(-1), head]);
  const [before, after] = picked.toSorted((a, b) => Date.parse(a.timestamp) - Date.parse(b.timestamp));
  const row = (/** @type {Head} */ head) => html`<div class="stored" key=${head.id}><input type="checkbox" aria-label="Compare this run" checked=${isPicked(head)} onChange=${() => pick(head)} />
    <a href=${href({ run: head.id })}><${Pill} word=${verdictOf(head)} /><span class="grow"><b>${head.suite}</b> <span class="faint">${[head.servers, head.models].filter(Boolean).join(" · ")}</span></span>
      <span>${head.live ? `${head.summary.total_tests} so far` : head.outcome}</span><${Bar} counts=${head.summary} /><time>${when(head.timestamp)}</time></a></div>`;
  return html`<main class="page"><div class="buttons"><h1 class="grow">Runs</h1>
      <select aria-label="Suite" value=${place.suite ?? ""} onChange=${(/** @type {Json} */ event) => amend({ suite: event.target.value })}><option value="">All suites</option>${[...new Set(all.map((head) => head.suite))].map((suite) => html`<option value=${suite}>${suite}</option>`)}</select>
      <button class="primary" disabled=${!after} onClick=${() => (location.hash = href({ view: "compare", before: before.id, after: after.id }))}>${after ? "Compare" : "Tick two to compare"}</button></div>
    <${Section} title=${plotted}><${Plots} runs=${all.filter((head) => head.suite === plotted && head.state !== "unfinished").reverse()} /><//>
    <div class="card"><${Paged} items=${runs} step=${50} show=${row} /></div></main>`;
}

/** @param {{pair: [Source, Row][]}} props */
function CasePair({ pair }) {
  const { value: details, error } = useLoaded(() => Promise.all(pair.map(([source, row]) => source.detail(row))), [pair[1][1]]);
  if (!details) return html`<${Waiting} error=${error} />`;
  const columns = details.map((detail, side) => columnOf(detail, leadOf(detail.entry), `${["Before", "After"][side]}, ${pair[side][0].head.run_id.slice(0, 8)}`));
  return html`<${Aligned} columns=${columns.filter((column) => column.trial)} />`;
}

/** @param {{place: Place}} props */
function CompareView({ place }) {
  const { before = "", after = "" } = place;
  const load = () => Promise.all([servedRun(before), servedRun(after), /** @type {Promise<Compared>} */ (api(`compare/${encodeURIComponent(before)}/${encodeURIComponent(after)}`))]);
  const { value, error } = useLoaded(load, [before, after]);
  if (!value) return html`<${Waiting} error=${error} />`;
  const [then, now, compared] = value;
  const key = (/** @type {Row} */ row) => JSON.stringify([row.suite_id, row.test_id]);
  const earlier = Map.groupBy(then.rows, key);
  const twin = (/** @type {Row} */ row) => earlier.get(key(row))?.find((other) => other.model === row.model) ?? earlier.get(key(row))?.[0];
  const shared = now.rows.filter(twin).sort((a, b) => Number(twin(a)?.status === a.status) - Number(twin(b)?.status === b.status) || Number(!a.model) - Number(!b.model));
  const shown = shared.find((row) => row.name === place.case) ?? shared[0];
  return html`<main class="page"><h1>${now.head.suite}</h1>
    <p class="faint"><a href=${href({ run: before })}>${when(then.head.timestamp)}</a> → <a href=${href({ run: after })}>${when(now.head.timestamp)}</a></p><${ComparisonView} compared=${compared} />
    ${shown && html`<${Section} title="Transcripts"><p><select aria-label="Case" value=${shown.name} onChange=${(/** @type {Json} */ event) => amend({ case: event.target.value })}>
      ${shared.map((row) => html`<option value=${row.name}>${row.name}: ${twin(row)?.status} → ${row.status}</option>`)}</select></p><${CasePair} pair=${[[then, twin(shown)], [now, shown]]} /><//>`}</main>`;
}
