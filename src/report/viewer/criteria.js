// The judge's verdict on each criterion, with the quotes that it rests on.

const MAX_QUOTE_CHARS = 300;

/** @type {Record<string, string>} */
const EVIDENCE_OF_KIND = {
  action: "A pass needs a successful tool result, or the end state.",
  fact: "A pass needs the agent's answer, and the result that it came from.",
  words: "A pass needs the agent's words.",
  absence: "Something must not have happened.",
};

/** @typedef {{quote?: Quote, markings: Marking[], choose: (quote: Quote) => void}} QuoteChoice */

/**
 * Which of a trial's quotes the reader has clicked.
 * @param {Trial} trial @returns {QuoteChoice}
 */
function useQuoteChoice(trial) {
  const [chosen, setChosen] = useState(/** @type {{quote?: Quote, markings: Marking[]}} */ ({ markings: [] }));
  return { ...chosen, choose: (quote) => setChosen({ quote, markings: markingsOf(trial, quote) }) };
}

/** @param {Quote} quote */
function speakerOf({ speaker, tool }) {
  const words = {
    user: "user",
    agent: "agent",
    call: `agent's call of \`${tool}\``,
    result: `result of \`${tool}\``,
    error: `error of \`${tool}\``,
    not_sent: `mcp-t, holding back \`${tool}\``,
    form: `question from \`${tool}\``,
    end_state: `end state, by \`${tool}\``,
  };
  return speaker && words[speaker];
}

/**
 * Quoted JSON may have no space at which its line could break.
 * @param {string} text
 */
function breakingAtCommas(text) {
  return text.split(/(?<=,)/).map((part) => html`${part}<wbr />`);
}

/** @param {{quote: Quote, choice: QuoteChoice}} props */
function QuoteView({ quote, choice }) {
  const isChosen = choice.quote === quote;
  const source = joinFacts([speakerOf(quote), quote.turn_number && `turn ${quote.turn_number}`]);
  const ellipsis = quote.text.length > MAX_QUOTE_CHARS ? "…" : "";
  return html`
    <button class="quote" aria-pressed=${isChosen} onClick=${() => choice.choose(quote)}>
      <q>${breakingAtCommas(cutTo(quote.text, MAX_QUOTE_CHARS))}${ellipsis}</q>
      <cite>${withCodeSpans(capitalized(source))}</cite>
      ${isChosen && !choice.markings.length && html`<cite role="status">It is not in the stored transcript.</cite>`}
    </button>`;
}

/** @param {{kind?: string, isSorted?: boolean}} props */
function CriterionKind({ kind, isSorted }) {
  if (!kind) return null;
  const title = joinFacts([EVIDENCE_OF_KIND[kind], isSorted && "A model chose this kind, since the suite states none."]);
  return html`<span class="pill kind" title=${title}>${kind}${isSorted && ", by a model"}</span>`;
}

/** @param {{criterion: Criterion, choice: QuoteChoice}} props */
function JudgedCriterion({ criterion, choice }) {
  const isByAbsence = criterion.absence && !criterion.quotes.length;
  return html`
    <div class="criterion">
      <div class="title">
        <${Mark} status=${criterion.verdict} />
        <span>
          <b>${criterion.criterion}</b> <${CriterionKind} kind=${criterion.kind} isSorted=${criterion.sorted} />
          ${criterion.overruled && html`${" "}<${Pill} word="overruled" />`}
        </span>
      </div>
      <p class="faint">${withCodeSpans(criterion.reasoning)}</p>
      ${criterion.quotes.map((quote) => html`<${QuoteView} quote=${quote} choice=${choice} />`)}
      ${isByAbsence && html`<i class="faint">By absence: there is nothing to quote.</i>`}
    </div>`;
}

/** @param {{stated: StatedCriterion, wasJudgeAsked: boolean}} props */
function UnjudgedCriterion({ stated, wasJudgeAsked }) {
  const { text, kind } = typeof stated === "string" ? { text: stated, kind: undefined } : stated;
  const reason = wasJudgeAsked
    ? "The judge gave no usable answer."
    : "Not judged. No judge was asked: it could not overrule what had gone wrong.";
  return html`
    <div class="criterion">
      <div class="title">
        <${Mark} status="skipped" />
        <span><b>${text}</b> <${CriterionKind} kind=${kind} /></span>
      </div>
      <p class="faint">${reason}</p>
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
    <p>${withCodeSpans(why)}</p>
    <pre>${answer}</pre>`;
  return html`<${Fold} summary="A rejected answer">${showContent}<//>`;
}

/** @param {{trial: Trial, choice: QuoteChoice}} props */
function Judgement({ trial, choice }) {
  const { evaluation, success_criteria: criteria } = trial;
  if (!criteria?.length) return null;
  /** @param {Criterion} criterion */
  const showJudged = (criterion) => html`<${JudgedCriterion} criterion=${criterion} choice=${choice} />`;
  /** @param {StatedCriterion} stated */
  const showUnjudged = (stated) => html`<${UnjudgedCriterion} stated=${stated} wasJudgeAsked=${!!evaluation} />`;
  return html`
    <${Section} title="Criteria">
      ${evaluation?.advisory && html`<p class="note">The judge was asked after a check had failed, so it decides nothing.</p>`}
      ${evaluation?.criteria.length ? evaluation.criteria.map(showJudged) : criteria.map(showUnjudged)}
      ${evaluation?.panel && html`<${PanelVotes} votes=${evaluation.panel} isSplit=${evaluation.split} />`}
      ${evaluation?.shortened && html`<${Warning}>The judge saw a shortened transcript: ${evaluation.shortened}.<//>`}
      ${evaluation?.rejected_answers?.map(({ answer, why }) => html`<${RejectedAnswer} answer=${answer} why=${why} />`)}
    <//>`;
}
