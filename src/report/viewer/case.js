// One case: its verdict, its trials, and the judge's reasons.

/** @param {{trial: Trial, chosen?: Criterion, choose: (criterion: Criterion) => void}} props */
function Judgement({ trial, chosen, choose }) {
  const evaluation = trial.evaluation;
  const criterion = (/** @type {Criterion} */ one) => html`<button class="criterion" aria-pressed=${one === chosen} onClick=${() => choose(one)}>
    <span><${Mark} status=${one.verdict} /><b>${one.criterion}</b></span><span class="faint">${one.reasoning}</span>
    ${one.quotes.map((quote) => html`<q>${quote.text.slice(0, 300)}</q>`)}${one.absence && !one.quotes.length && html`<i class="faint">By absence: there is nothing to quote.</i>`}</button>`;
  const unjudged = (/** @type {string} */ text) => html`<div class="criterion"><span><${Mark} status="skipped" /><b>${text}</b></span><span class="faint">${evaluation ? "The judge gave no usable answer." : "No judge was asked: it could not overrule what had gone wrong."}</span></div>`;
  return html`<${Section} title="Criteria">${evaluation?.criteria.length ? evaluation.criteria.map(criterion) : trial.success_criteria?.map(unjudged)}
    ${evaluation?.panel && html`<p class="note ${evaluation.split ? "doubt" : ""}">${evaluation.split ? "The panel is split." : "The panel agrees."}</p>
      <${Checks} checks=${evaluation.panel.map((vote) => ({ assertion: vote.model, status: vote.verdict, message: vote.message }))} />`}
    ${evaluation?.shortened && html`<p class="note doubt">The judge saw a shortened transcript: ${evaluation.shortened}.</p>`}
    ${evaluation?.rejected_answers?.map(({ answer, why }) => html`<${Fold} summary="A rejected answer">${() => html`<p>${why}</p><pre>${answer}</pre>`}<//>`)}<//>`;
}

/** @param {{given?: Verdict | null, label: (verdict: Verdict) => Promise<unknown>}} props */
function Labelling({ given, label }) {
  const [state, setState] = useState({ verdict: given, error: "" });
  const button = (/** @type {Verdict} */ verdict) =>
    html`<button aria-pressed=${state.verdict === verdict} onClick=${() => label(verdict).then(() => setState({ verdict, error: "" }), (error) => setState({ ...state, error: error.message }))}>Label ${verdict}</button>`;
  return html`<${Section} title="Your verdict"><div class="buttons">${button("pass")}${button("fail")}</div>
    <p class="faint">${state.error || html`${state.verdict ? "Saved." : "Does it meet the criteria?"} <code>mcp-t calibrate</code> measures a judge against your labels.`}</p><//>`;
}

/** @param {{detail: Detail, index: number, label?: (verdict: Verdict) => Promise<unknown>}} props */
function TrialView({ detail, index, label }) {
  const trial = detail.entry.trials[index];
  const [choice, setChoice] = useState(/** @type {{criterion?: Criterion}} */ ({}));
  const body = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    // The call that holds the quote has to unfold first.
    const target = () => body.current?.querySelector("mark") ?? body.current?.querySelector(`[data-turn="${Number(choice.criterion?.quotes[0]?.turn_number)}"]`);
    if (choice.criterion) setTimeout(() => target()?.scrollIntoView({ block: "center", behavior: "smooth" }), 60);
  }, [choice]);
  const hasCriteria = !!trial.success_criteria?.length;
  return html`${[...(trial.earlier_errors ?? []).map((error) => `An earlier attempt ended in an error: ${error}`), ...(trial.warnings ?? [])].map((warning) => html`<p class="note doubt">${warning}</p>`)}
    <div class="trial ${hasCriteria ? "judged" : ""}">
      ${hasCriteria && html`<aside><${Judgement} trial=${trial} chosen=${choice.criterion} choose=${(/** @type {Criterion} */ criterion) => setChoice({ criterion })} />
        ${label && html`<${Labelling} given=${detail.labels?.[index]} label=${label} />`}</aside>`}
      <div ref=${body}>${(trial.turns || trial.steps) && html`<${Section} title=${trial.turns ? "Conversation" : "Steps"}>
        <${Quotes.Provider} value=${choice.criterion?.quotes ?? []}><${Transcript} trial=${trial} ending=${detail.endings[index]} /><//><//>`}</div></div>
    <${Timeline} trial=${trial} /><${UsageTable} usage=${trial.usage} />`;
}

/** @param {Detail} detail @param {number} index @param {string} title */
const columnOf = (detail, index, title) => ({ title, trial: detail.entry.trials[index], ending: detail.endings[index], cause: detail.causes[index] });

/** The first trial that ended as its case did. @param {Entry} entry */
const leadOf = (entry) => Math.max(0, entry.trials.findIndex((trial) => trial.status === entry.status));

/** @param {{entry: Entry}} props */
function Rates({ entry: { pass_rate: rate, pass_rate_interval: interval, pass_at_k: any = [], pass_hat_k: all = [] } }) {
  const k = Math.min(any.length, 5, Math.max(2, Math.ceil(any.length / 2)));
  return rate !== undefined && interval && html`<span class="faint">Pass rate <b>${percent(rate)}</b> (${percent(interval[0])} to ${percent(interval[1])}) · pass@${k} <b>${percent(any[k - 1])}</b> · pass^${k} <b>${percent(all[k - 1])}</b></span>`;
}

/** @param {{source: Source, row: Row, place: Place}} props */
function CaseView({ source, row, place }) {
  const { value: detail, error } = useLoaded(() => source.detail(row), [row.name, row.status, JSON.stringify(row.trials)]);
  if (!detail) return html`<${Waiting} error=${error} />`;
  const { entry } = detail;
  const number = (/** @type {number} */ index) => `${entry.trials[index].number ?? 1}`;
  const asked = entry.trials.findIndex((_, index) => number(index) === place.trial);
  const index = asked < 0 ? leadOf(entry) : asked;
  const tab = (/** @type {string} */ trial, /** @type {View} */ title, /** @type {boolean} */ isShown) => html`<a href=${href({ ...place, trial })} aria-current=${isShown}>${title}</a>`;
  // A failure and a pass side by side say more than several of either.
  const seen = entry.trials.map((trial, at) => entry.trials.slice(0, at).filter((earlier) => earlier.status === trial.status).length);
  const sides = [...seen.keys()].sort((a, b) => seen[a] - seen[b]).slice(0, 6);
  return html`<article>
    <h2>${row.name} <${Pill} word=${entry.status} /> ${entry.flaky && html`<${Pill} word="flaky" />`} ${entry.replayed && html`<${Pill} word="replayed" />`}</h2>
    <p class="faint">${[entry.description, entry.model, seconds(entry.execution_time), ...(entry.tags ?? []).map((tag) => `#${tag}`)].filter(Boolean).join(" · ")}</p>
    <div class="note verdict ${TONES[entry.status] ?? ""}">${detail.notes.map(([label, note]) => html`<p><b>${label[0].toUpperCase() + label.slice(1)}:</b> ${note}</p>`)}<pre>${entry.message}</pre></div>
    ${entry.rerun && html`<${Command} command=${entry.rerun} />`}
    ${entry.checks && html`<${Probed} entry=${entry} />`}
    ${entry.trials.length > 1 && html`<nav class="tabs" aria-label="Trials">${entry.trials.map((trial, at) => tab(number(at), html`<${Mark} status=${trial.status} /> ${number(at)}`, place.trial !== "all" && at === index))}
      ${tab("all", "Side by side", place.trial === "all")}<${Rates} entry=${entry} /></nav>`}
    ${place.trial === "all"
      ? html`<${Aligned} columns=${sides.map((at) => columnOf(detail, at, `Trial ${number(at)}`))} />`
      : entry.trials.length > 0 && html`<${TrialView} key=${index} detail=${detail} index=${index} label=${source.label && ((/** @type {Verdict} */ verdict) => source.label?.(row, index, verdict))} />`}
  </article>`;
}
