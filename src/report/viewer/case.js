// One case: its verdict, its trials, and the judge's reasons.

const MAX_QUOTE_CHARS = 300;
const MAX_TRIALS_SIDE_BY_SIDE = 6;

/** @param {{criterion: Criterion, isChosen: boolean, choose: (criterion: Criterion) => void}} props */
function JudgedCriterion({ criterion, isChosen, choose }) {
  const isByAbsence = criterion.absence && !criterion.quotes.length;
  return html`
    <button class="criterion" aria-pressed=${isChosen} onClick=${() => choose(criterion)}>
      <span><${Mark} status=${criterion.verdict} /><b>${criterion.criterion}</b></span>
      <span class="faint">${criterion.reasoning}</span>
      ${criterion.quotes.map((quote) => html`<q>${quote.text.slice(0, MAX_QUOTE_CHARS)}</q>`)}
      ${isByAbsence && html`<i class="faint">By absence: there is nothing to quote.</i>`}
    </button>`;
}

/** @param {{text: string, wasJudgeAsked: boolean}} props */
function UnjudgedCriterion({ text, wasJudgeAsked }) {
  const reason = wasJudgeAsked
    ? "The judge gave no usable answer."
    : "No judge was asked: it could not overrule what had gone wrong.";
  return html`
    <div class="criterion">
      <span><${Mark} status="skipped" /><b>${text}</b></span>
      <span class="faint">${reason}</span>
    </div>`;
}

/** @param {{votes: NonNullable<Evaluation["panel"]>, isSplit?: boolean}} props */
function PanelVotes({ votes, isSplit }) {
  const checks = votes.map((vote) => ({ assertion: vote.model, status: vote.verdict, message: vote.message }));
  return html`
    <p class="note ${isSplit ? "doubt" : ""}">${isSplit ? "The panel is split." : "The panel agrees."}</p>
    <${Checks} checks=${checks} />`;
}

/** @param {{answer: string, why: string}} props */
function RejectedAnswer({ answer, why }) {
  const showContent = () => html`
    <p>${why}</p>
    <pre>${answer}</pre>`;
  return html`<${Fold} summary="A rejected answer">${showContent}<//>`;
}

/** @param {{trial: Trial, chosen?: Criterion, choose: (criterion: Criterion) => void}} props */
function Judgement({ trial, chosen, choose }) {
  const { evaluation } = trial;
  /** @param {Criterion} criterion */
  const showJudged = (criterion) =>
    html`<${JudgedCriterion} criterion=${criterion} isChosen=${criterion === chosen} choose=${choose} />`;
  /** @param {string} text */
  const showUnjudged = (text) => html`<${UnjudgedCriterion} text=${text} wasJudgeAsked=${!!evaluation} />`;
  return html`
    <${Section} title="Criteria">
      ${evaluation?.criteria.length ? evaluation.criteria.map(showJudged) : trial.success_criteria?.map(showUnjudged)}
      ${evaluation?.panel && html`<${PanelVotes} votes=${evaluation.panel} isSplit=${evaluation.split} />`}
      ${evaluation?.shortened && html`<${Warning}>The judge saw a shortened transcript: ${evaluation.shortened}.<//>`}
      ${evaluation?.rejected_answers?.map(({ answer, why }) => html`<${RejectedAnswer} answer=${answer} why=${why} />`)}
    <//>`;
}

/**
 * Scrolls to a criterion's marked quote, or else to the turn that it names.
 * @param {HTMLElement | null} transcript @param {Criterion} criterion
 */
function scrollToQuote(transcript, criterion) {
  const turnNumber = Number(criterion.quotes[0]?.turn_number);
  const target = transcript?.querySelector("mark") ?? transcript?.querySelector(`[data-turn="${turnNumber}"]`);
  target?.scrollIntoView({ block: "center", behavior: "smooth" });
}

/** @param {Trial} trial */
function warningsOf(trial) {
  const retries = (trial.earlier_errors ?? []).map((error) => `An earlier attempt ended in an error: ${error}`);
  return [...retries, ...(trial.warnings ?? [])];
}

/** @param {{detail: Detail, index: number, extras?: View}} props */
function TrialView({ detail, index, extras }) {
  const trial = detail.entry.trials[index];
  // Each click sets a new object here, so a second click on one criterion scrolls again.
  const [choice, setChoice] = useState(/** @type {{criterion?: Criterion}} */ ({}));
  const transcript = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    const { criterion } = choice;
    // The call that holds the quote has to unfold first.
    if (criterion) setTimeout(() => scrollToQuote(transcript.current, criterion), 60);
  }, [choice]);

  /** @param {Criterion} criterion */
  const choose = (criterion) => setChoice({ criterion });
  const hasCriteria = !!trial.success_criteria?.length;
  return html`
    ${warningsOf(trial).map((warning) => html`<${Warning}>${warning}<//>`)}
    <div class="trial ${hasCriteria ? "judged" : ""}">
      ${hasCriteria && html`
        <aside>
          <${Judgement} trial=${trial} chosen=${choice.criterion} choose=${choose} />
          ${extras}
        </aside>`}
      <div ref=${transcript}>
        ${(trial.turns || trial.steps) && html`
          <${Section} title=${trial.turns ? "Conversation" : "Steps"}>
            <${Quotes.Provider} value=${choice.criterion?.quotes ?? []}>
              <${Transcript} trial=${trial} ending=${detail.endings[index]} />
            <//>
          <//>`}
      </div>
    </div>
    <${Timeline} trial=${trial} />
    <${UsageTable} usage=${trial.usage} />`;
}

/** @param {Detail} detail @param {number} index @param {string} title @returns {TrialColumn} */
function columnOf(detail, index, title) {
  return { title, trial: detail.entry.trials[index], ending: detail.endings[index], cause: detail.causes[index] };
}

/**
 * The first trial that ended as its case did.
 * @param {CaseResult} result
 */
function leadTrialIndex(result) {
  const index = result.trials.findIndex((trial) => trial.status === result.status);
  return Math.max(0, index);
}

/**
 * A trial's number, as the address has it.
 * @param {Trial} trial
 */
function numberOf(trial) {
  return `${trial.number ?? 1}`;
}

/**
 * Takes the first trial of each status, then the second of each: a failure and a pass say more than several of either.
 * @param {Detail} detail
 */
function contrastingColumns(detail) {
  const { trials } = detail.entry;
  const earlierAlike = trials.map(
    (trial, index) => trials.slice(0, index).filter((earlier) => earlier.status === trial.status).length,
  );
  return [...trials.keys()]
    .sort((left, right) => earlierAlike[left] - earlierAlike[right])
    .slice(0, MAX_TRIALS_SIDE_BY_SIDE)
    .map((index) => columnOf(detail, index, `Trial ${numberOf(trials[index])}`));
}

/** @param {{result: CaseResult}} props */
function PassRates({ result }) {
  const { pass_rate: rate, pass_rate_interval: interval, pass_at_k: anyPass = [], pass_hat_k: allPass = [] } = result;
  if (rate === undefined || !interval) return null;
  const [low, high] = interval;
  // The k of pass@k and pass^k.
  const tries = Math.min(anyPass.length, 5, Math.max(2, Math.ceil(anyPass.length / 2)));
  return html`
    <span class="faint">
      Pass rate <b>${formatPercent(rate)}</b> (${formatPercent(low)} to ${formatPercent(high)})
      ${" · "}pass@${tries} <b>${formatPercent(anyPass[tries - 1])}</b>
      ${" · "}pass^${tries} <b>${formatPercent(allPass[tries - 1])}</b>
    </span>`;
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
      <${PassRates} result=${result} />
    </nav>`;
}

/** @param {{name: string, detail: Detail}} props */
function CaseSummary({ name, detail }) {
  const result = detail.entry;
  const flakyPill = result.flaky && html`<${Pill} word="flaky" />`;
  const replayedPill = result.replayed && html`<${Pill} word="replayed" />`;
  const tags = (result.tags ?? []).map((tag) => `#${tag}`);
  const facts = [result.description, result.model, formatSeconds(result.execution_time), ...tags];
  return html`
    <h2>${name} <${Pill} word=${result.status} /> ${flakyPill} ${replayedPill}</h2>
    <p class="faint">${joinFacts(facts)}</p>
    <div class="note verdict ${toneOf(result.status)}">
      ${detail.notes.map(([label, note]) => html`<p><b>${capitalized(label)}:</b> ${note}</p>`)}
      <pre>${result.message}</pre>
    </div>`;
}

/** @param {{source: Source, row: Row, place: Place}} props */
function CaseView({ source, row, place }) {
  const { value: detail, error } = useLoaded(
    () => source.detail(row),
    [row.name, row.status, JSON.stringify(row.trials)],
  );
  if (!detail) return html`<${Waiting} error=${error} />`;

  const result = detail.entry;
  const askedIndex = result.trials.findIndex((trial) => numberOf(trial) === place.trial);
  const index = askedIndex < 0 ? leadTrialIndex(result) : askedIndex;
  const showTrials = () => {
    if (place.trial === "all") return html`<${SideBySide} columns=${contrastingColumns(detail)} />`;
    if (!result.trials.length) return null;
    const extras = source.trialExtras?.(row, detail, index);
    return html`<${TrialView} key=${index} detail=${detail} index=${index} extras=${extras} />`;
  };
  return html`
    <article>
      <${CaseSummary} name=${row.name} detail=${detail} />
      ${source.caseExtras?.(row)}
      ${result.rerun && html`<${Command} command=${result.rerun} />`}
      ${result.checks && html`<${ProbeResults} result=${result} />`}
      ${result.trials.length > 1 && html`<${TrialTabs} result=${result} place=${place} shownIndex=${index} />`}
      ${showTrials()}
    </article>`;
}
