// One case: its verdict, and its trials.

/**
 * A trial without a verdict is neither a pass nor a failure.
 * @param {Tally} tally
 */
function describeTrials({ passed, failed, error, skipped }) {
  const counts = [
    `${counted(passed, "trial")} passed`,
    failed && `${failed} failed`,
    error && `${error} had no verdict`,
    skipped && `${skipped} did not run`,
  ];
  return counts.filter(Boolean).join(", ");
}

/** @param {{result: CaseResult}} props */
function PassRates({ result }) {
  const { pass_rate: rate, pass_rate_interval: interval, pass_at_k: anyPass = [], pass_hat_k: allPass = [] } = result;
  if (rate === undefined || !interval || !result.trial_counts) return null;
  // The trials that happened to end first give no rate.
  if (["running", "skipped"].includes(result.status) && !result.known_failure) return null;
  const [low, high] = interval;
  const decided = result.trial_counts.passed + result.trial_counts.failed;
  const isPartial = decided < (result.planned_trials ?? decided);
  const title = isPartial ? `Pass rate of the ${counted(decided, "trial")} with a verdict` : "Pass rate";
  // The k of pass@k and pass^k.
  const tries = Math.min(anyPass.length, 5, Math.max(2, Math.ceil(anyPass.length / 2)));
  return html`
    <p class="faint">
      ${title} <b>${formatPercent(rate)}</b> (${formatPercent(low)} to ${formatPercent(high)})
      ${tries > 1 && html`
        ${" · "}pass@${tries} <b>${formatPercent(anyPass[tries - 1])}</b>
        ${" · "}pass^${tries} <b>${formatPercent(allPass[tries - 1])}</b>`}
    </p>`;
}

/**
 * The verdict of a case with several trials. Each trial's reason stands with that trial.
 * @param {{detail: Detail, tally: Tally}} props
 */
function TrialsVerdict({ detail, tally }) {
  const result = detail.entry;
  return html`
    <div class="note tally ${toneOf(result.status)}">
      <p><b>${describeTrials(tally)}.</b> The case needs ${detail.needed} of ${result.planned_trials} to pass.</p>
      ${result.known_failure && html`<p>It is marked as a known failure: ${result.known_failure}</p>`}
      <${PassRates} result=${result} />
    </div>`;
}

/** @param {{result: CaseResult, place: Place, shownIndex: number}} props */
function TrialTabs({ result, place, shownIndex }) {
  const isSideBySide = place.trial === "all";
  /** @param {Trial} trial @param {number} index */
  const showTab = (trial, index) => html`
    <a href=${href({ ...place, trial: numberOf(trial) })} aria-current=${!isSideBySide && index === shownIndex}>
      <${Mark} status=${trial.status} /> ${numberOf(trial)}
    </a>`;
  return html`
    <nav class="tabs" aria-label="Trials">
      ${result.trials.map(showTab)}
      <a href=${href({ ...place, trial: "all" })} aria-current=${isSideBySide}>Side by side</a>
    </nav>`;
}

/**
 * The words that qualify a case's status.
 * @param {{row: Row}} props
 */
function Qualifiers({ row }) {
  const words = [row.stale && "stale", row.flaky && "flaky", row.forgiven && "forgiven"];
  return words.map((word) => word && html`${" "}<${Pill} word=${word} />`);
}

/** @param {{row: Row, result: CaseResult, extras: View}} props */
function CaseTitle({ row, result, extras }) {
  const tags = (result.tags ?? []).map((tag) => `#${tag}`);
  const facts = [result.description, result.model, formatSeconds(result.execution_time), ...tags];
  return html`
    <h2>
      ${row.name} <${Pill} word=${row.status} /><${Qualifiers} row=${row} />
      ${result.replayed && html`${" "}<${Pill} word="replayed" />`}
    </h2>
    <p class="faint">${joinFacts(facts)}</p>
    ${extras}`;
}

/** @param {{source: Source, row: Row, place: Place}} props */
function CaseView({ source, row, place }) {
  const { value: detail, error } = useLoaded(
    () => source.detail(row),
    [row.name, row.status, JSON.stringify(row.trials)],
    // Only a load that has failed is tried again.
    () => false,
  );
  if (!detail) return html`<${Waiting} error=${error} />`;

  const result = detail.entry;
  const askedIndex = result.trials.findIndex((trial) => numberOf(trial) === place.trial);
  const index = askedIndex < 0 ? leadTrialIndex(result) : askedIndex;
  const tally = result.trial_counts;
  const showTrials = () => {
    if (!result.trials.length) return null;
    if (place.trial === "all") return html`<${SideBySide} columns=${contrastingColumns(detail)} />`;
    const column = columnOf(detail, index, `Trial ${numberOf(result.trials[index])}`);
    return html`
      ${tally && html`<${TrialVerdict} column=${column} />`}
      <${TrialView} key=${index} column=${column} extras=${source.trialExtras?.(row, detail, index)} />`;
  };
  const verdict = tally
    ? html`<${TrialsVerdict} detail=${detail} tally=${tally} />`
    : html`<${VerdictNote} status=${row.status} notes=${detail.notes} message=${result.message} />`;
  return html`
    <article>
      <${CaseTitle} row=${row} result=${result} extras=${source.caseExtras?.(row)} />
      ${verdict}
      ${result.rerun && html`<${Command} command=${result.rerun} />`}
      ${result.checks && html`<${ProbeResults} result=${result} askedId=${place.check} />`}
      ${result.trials.length > 1 && html`<${TrialTabs} result=${result} place=${place} shownIndex=${index} />`}
      ${showTrials()}
    </article>`;
}
