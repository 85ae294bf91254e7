// Measures of one suite over its runs.

const PLOT_HEIGHT = 130;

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
    points: { show: true, size: values.length < 60 ? 6 : 3, fill: "#6470f3" },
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
 * @param {StoredHead[]} props.runs
 * @param {(head: StoredHead) => number | null} props.measure
 * @param {(value: number) => string} props.format
 * @param {number} [props.top]
 * @param {(head: StoredHead) => string | null} [props.whyNone] Why a run has no value.
 */
function Plot({ title, runs, measure, format, top, whyNone }) {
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
  const shownIndex = pointedIndex ?? values.length - 1;
  const shownValue = values[shownIndex];
  const lack = runs[shownIndex] && whyNone?.(runs[shownIndex]);
  return html`
    <figure>
      <figcaption>
        <span class="faint grow">${title}${pointedRun ? `, ${formatDate(pointedRun.timestamp)}` : ""}</span>
        ${lack && html`<span class="faint">${lack}</span>`}
        <b>${typeof shownValue === "number" ? format(shownValue) : "–"}</b>
      </figcaption>
      <div ref=${box} />
    </figure>`;
}

/**
 * The sum over all roles, which is unknown if that of any role is.
 * @param {StoredHead} head @param {(used: Usage) => number | null} amountOf
 */
function totalUsage(head, amountOf) {
  const amounts = Object.values(head.summary.usage).map(amountOf);
  if (!amounts.length || amounts.includes(null)) return null;
  return amounts.reduce((sum, amount) => (sum ?? 0) + (amount ?? 0));
}

/** @param {StoredHead} head */
function costOf(head) {
  return totalUsage(head, (used) => used.cost_usd);
}

/** @param {StoredHead} head */
function tokenCountOf(head) {
  return totalUsage(head, (used) => used.input_tokens && used.input_tokens + (used.output_tokens ?? 0));
}

/** @param {StoredHead} head */
function passRateOf(head) {
  const { passed, failed } = head.summary;
  return head.why_no_rate ? null : passed / (passed + failed);
}

/**
 * The mean seconds of a tool call.
 * @param {StoredHead} head
 */
function latencyOf(head) {
  const { tools = [] } = head.summary;
  const milliseconds = tools.reduce((sum, tool) => sum + tool.mean_ms * tool.calls, 0);
  const calls = tools.reduce((sum, tool) => sum + tool.calls, 0);
  return milliseconds / calls / 1000 || null;
}

/** @param {{runs: StoredHead[]}} props */
function Plots({ runs }) {
  const hasCosts = runs.some((head) => costOf(head) !== null);
  const hasTokens = runs.some((head) => tokenCountOf(head) !== null);
  const spending =
    hasTokens && !hasCosts
      ? { title: "Tokens", measure: tokenCountOf, format: formatCount }
      : { title: "Cost", measure: costOf, format: formatDollars };
  return html`
    <div class="plots">
      <${Plot}
        title="Pass rate"
        runs=${runs}
        measure=${passRateOf}
        format=${formatPercent}
        top=${1}
        whyNone=${(/** @type {StoredHead} */ head) => head.why_no_rate}
      />
      <${Plot} title="Mean tool latency" runs=${runs} measure=${latencyOf} format=${formatSeconds} />
      ${(hasCosts || hasTokens) && html`<${Plot} runs=${runs} ...${spending} />`}
    </div>`;
}
