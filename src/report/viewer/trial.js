// One trial: its own verdict, what was discarded before it, its transcript and its criteria.

/** @typedef {{title: string, trial: Trial, ending: string | null, cause: string | null}} TrialColumn */

/** @param {Detail} detail @param {number} index @param {string} title @returns {TrialColumn} */
function columnOf(detail, index, title) {
  return { title, trial: detail.entry.trials[index], ending: detail.endings[index], cause: detail.causes[index] };
}

/**
 * A trial's number, as the address has it.
 * @param {Trial} trial
 */
function numberOf(trial) {
  return `${trial.number ?? 1}`;
}

/**
 * The trial that speaks for its case: the first that ended as the case did, and for the same cause.
 * @param {CaseResult} result
 */
function leadTrialIndex(result) {
  const { trials, status, cause } = result;
  const indexes = [
    trials.findIndex((trial) => trial.status === status && trial.cause?.model_opinion),
    trials.findIndex((trial) => trial.status === status && trial.cause?.kind === cause?.kind),
    trials.findIndex((trial) => trial.status === status),
    trials.findIndex((trial) => trial.status === "failed"),
  ];
  return indexes.find((index) => index >= 0) ?? 0;
}

/** @param {{status: string, notes: [string, string][], message: string, title?: string}} props */
function VerdictNote({ status, notes, message, title }) {
  return html`
    <div class="note verdict ${toneOf(status)}">
      ${title && html`<p><b>${title}</b> <${Pill} word=${status} /></p>`}
      ${notes.map(([label, note]) => html`<p><b>${capitalized(label)}:</b> ${withCodeSpans(note)}</p>`)}
      ${message && html`<pre>${withCodeSpans(message)}</pre>`}
    </div>`;
}

/** @param {{column: TrialColumn}} props */
function TrialVerdict({ column: { title, trial, cause } }) {
  const opinion = trial.cause?.model_opinion;
  const notes = [];
  if (cause) notes.push(["likely cause", cause]);
  if (opinion) notes.push([`a model's opinion (${opinion.model})`, opinion.text]);
  return html`<${VerdictNote} title=${title} status=${trial.status} notes=${notes} message=${trial.message} />`;
}

/** @param {{discarded: Discarded, number: number}} props */
function DiscardedAttempt({ discarded, number }) {
  const { fault, turns } = discarded;
  const summary = html`
    <${Pill} word="discarded" />
    <span class="grow">Attempt ${number}: in turn ${fault.turn_number} the simulated user ${USER_FAULTS[fault.kind]}</span>`;
  const showContent = () => html`
    <p><q>${fault.detail}</q></p>
    <p class="faint">It counts neither as a pass nor as a failure.</p>
    ${turns.map((turn) => html`<${Message} turn=${turn} />`)}`;
  return html`<${Fold} class="call discarded" summary=${summary}>${showContent}<//>`;
}

/** @type {Record<string, string>} */
const USER_FAULTS = {
  invented_value: "made up a value",
  stopped_at_question: "stopped at the agent's question",
  left_role: "left its role",
};

/**
 * What happened before the trial's last attempt, and what was odd in it.
 * @param {{trial: Trial}} props
 */
function TrialCaveats({ trial }) {
  const retries = (trial.earlier_errors ?? []).map((error) => `An earlier attempt ended in an error: ${error}`);
  const renewal = trial.recorded_again ? ["Its recording was stale, so live models played it again."] : [];
  return html`
    ${[...renewal, ...retries, ...(trial.warnings ?? [])].map((warning) => html`<${Warning}>${warning}<//>`)}
    ${trial.discarded?.map((discarded, index) => html`<${DiscardedAttempt} discarded=${discarded} number=${index + 1} />`)}`;
}

/** @param {{column: TrialColumn, extras?: View}} props */
function TrialView({ column: { trial, ending }, extras }) {
  const choice = useQuoteChoice(trial);
  const hasAside = trial.success_criteria?.length || extras;
  return html`
    <${TrialCaveats} trial=${trial} />
    <div class="trial ${hasAside ? "judged" : ""}">
      ${hasAside && html`
        <aside>
          <${Judgement} trial=${trial} choice=${choice} />
          ${extras}
        </aside>`}
      <div>
        ${(trial.turns || trial.steps) && html`
          <${Section} title=${trial.turns ? "Conversation" : "Steps"}>
            <${Markings.Provider} value=${choice.markings}>
              <${Transcript} trial=${trial} ending=${ending} />
            <//>
          <//>`}
      </div>
    </div>
    <${Timeline} trial=${trial} />
    <${UsageTable} usage=${trial.usage} />`;
}
