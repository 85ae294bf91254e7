// A trial's conversation and steps, with the judge's quotes marked in place.

/** @typedef {{start: number, end: number}} TextRange */
/** @typedef {{text?: string, mediaUrl?: string, mimeType?: string}} ResultPart */
/** @typedef {{title: string, trial: Trial, ending: string | null, cause: string | null}} TrialColumn */

/** The quotes of the criterion that the reader chose. */
const Quotes = preact.createContext(/** @type {Quote[]} */ ([]));
const MAX_SHOWN_CHARS = 20_000;
const MAX_SHOWN_ASIDES = 50;
const MAX_PREVIEW_CHARS = 200;
const PIECES_PER_PAGE = 200;
const SHOWN_MEDIA = /^(image\/(png|jpeg|gif|webp)|audio\/[\w.+-]+)$/;

/**
 * The form in which the judge's quotes were checked: lower case, straight quotation marks, no spaces and no escapes.
 * `origins` tells where in the text each of its characters came from.
 * @param {string} text
 */
function squash(text) {
  let squashed = "";
  /** @type {number[]} */
  const origins = [];
  for (const match of text.matchAll(/\\+[nrt]?|[^]/gu)) {
    const found = match[0];
    const isSpaceOrEscape = /^[\s\\]/.test(found);
    if (isSpaceOrEscape) continue;
    const kept = found.toLowerCase().replace(/[‘’]/, "'").replace(/[“”]/, '"');
    squashed += kept;
    for (let unit = 0; unit < kept.length; unit++) {
      origins.push(match.index + Math.min(unit, found.length - 1));
    }
  }
  return { squashed, origins };
}

/** @param {string} text */
function trimPunctuation(text) {
  return text.replace(/^[\s"'“”‘’….]+|[\s"'“”‘’….]+$/g, "");
}

/**
 * The squashed forms to look for, the most literal first. A quote may take in the JSON around a message.
 * @param {Quote} quote
 */
function formsOf(quote) {
  const withoutJson = quote.text
    .replace(/^\W*(user|agent|result|error|tool_call|arguments)"\s*:/, "")
    .replace(/["}\s]+$/, "");
  const forms = [quote.text, trimPunctuation(quote.text), trimPunctuation(withoutJson)];
  return forms.map((form) => squash(form).squashed);
}

/**
 * Where the quotes stand in a text, in order. One that overlaps the one before it is left out.
 * @param {string} text @param {Quote[]} quotes @returns {TextRange[]}
 */
function quotedRanges(text, quotes) {
  if (!quotes.length) return [];
  const { squashed, origins } = squash(text);
  /** @type {TextRange[]} */
  const ranges = [];
  for (const quote of quotes) {
    const forms = formsOf(quote);
    const found = forms.find((form) => form && squashed.includes(form));
    if (found) {
      const first = squashed.indexOf(found);
      const last = first + found.length - 1;
      ranges.push({ start: origins[first], end: origins[last] + 1 });
    } else if (squashed.length > 3 && forms[0].includes(squashed)) {
      // The whole text is a part of the quote.
      ranges.push({ start: 0, end: text.length });
    }
  }
  ranges.sort((left, right) => left.start - right.start);
  return ranges.filter((range, index) => index === 0 || range.start >= ranges[index - 1].end);
}

/**
 * A text with its quotes marked. A long one is cut, but never before its last quote.
 * @param {{text: string}} props
 */
function MarkedText({ text }) {
  const ranges = quotedRanges(text, useContext(Quotes));
  const [isWhole, setWhole] = useState(false);
  const endOfQuotes = ranges.at(-1)?.end ?? 0;
  const shownLength = isWhole ? text.length : Math.max(MAX_SHOWN_CHARS, endOfQuotes);
  const hiddenLength = text.length - shownLength;
  /** @param {TextRange} range @param {number} index */
  const showThroughQuote = ({ start, end }, index) => {
    const previousEnd = ranges[index - 1]?.end ?? 0;
    return html`${text.slice(previousEnd, start)}<mark>${text.slice(start, end)}</mark>`;
  };
  return html`
    ${ranges.map(showThroughQuote)}
    ${text.slice(endOfQuotes, shownLength)}
    ${hiddenLength > 0 && html`
      <button class="more" onClick=${() => setWhole(true)}>Show the other ${hiddenLength} characters</button>`}`;
}

/** @param {Json} value @returns {Json[]} */
function asList(value) {
  return Array.isArray(value) ? value : [];
}

/** @param {Json} block @returns {ResultPart} */
function partOfBlock(block) {
  const { text, mimeType, data, blob } = block?.resource ?? block ?? {};
  const base64 = data ?? blob;
  if (SHOWN_MEDIA.test(mimeType) && typeof base64 === "string") {
    return { mediaUrl: `data:${mimeType};base64,${base64}`, mimeType: String(mimeType) };
  }
  return { text: pretty(typeof text === "string" ? text : block) };
}

/**
 * The texts and the media in the result of a tool, a resource or a prompt.
 * @param {Json} result @returns {ResultPart[]}
 */
function partsOf(result) {
  if (!result) return [];
  const messageBlocks = asList(result.messages).map((message) => message?.content);
  const blocks = [...asList(result.content), ...asList(result.contents), ...messageBlocks];
  const parts = blocks.map(partOfBlock);
  const structured = result.structuredContent && pretty(result.structuredContent);
  if (structured && !parts.some((part) => part.text === structured)) parts.push({ text: structured });
  return parts.length ? parts : [{ text: pretty(result) }];
}

/** @param {{part: ResultPart, isError: boolean}} props */
function PartView({ part, isError }) {
  if (!part.mediaUrl) return html`<pre class=${isError ? "bad" : ""}><${MarkedText} text=${part.text} /></pre>`;
  if (part.mimeType?.startsWith("image")) return html`<img src=${part.mediaUrl} alt="An image from the server" />`;
  return html`<audio controls src=${part.mediaUrl} />`;
}

/** @param {{aside: Aside}} props */
function AsideView({ aside }) {
  const answer = aside.answer ? ` → ${JSON.stringify(aside.answer)}` : "";
  return html`<p class="aside">${aside.method} <${MarkedText} text=${JSON.stringify(aside.params) + answer} /></p>`;
}

/** @param {{input: Json, result: Json, error?: string | null, asides?: Aside[]}} props */
function Exchange({ input, result, error, asides = [] }) {
  const parts = error && !result ? [{ text: error }] : partsOf(result);
  return html`
    ${input !== undefined && html`
      <h5>Arguments</h5>
      <pre><${MarkedText} text=${pretty(input)} /></pre>`}
    ${asides.slice(0, MAX_SHOWN_ASIDES).map((aside) => html`<${AsideView} aside=${aside} />`)}
    ${parts.length > 0 && html`
      <h5>${error ? "Error" : "Result"}</h5>
      ${parts.map((part) => html`<${PartView} part=${part} isError=${!!error} />`)}`}`;
}

/** @param {Call} call @returns {Status} */
function statusOfCall(call) {
  if (!call.sent) return "skipped";
  return call.error ? "failed" : "passed";
}

/** @param {Call} call @param {Quote[]} quotes */
function isQuoted(call, quotes) {
  if (!quotes.length) return false;
  const resultTexts = partsOf(call.result).map((part) => part.text ?? "");
  const texts = [pretty(call.input_params), call.error ?? "", ...resultTexts];
  return texts.some((text) => quotedRanges(text, quotes).length > 0);
}

/** @param {{call: Call, open?: boolean}} props */
function ToolCall({ call, open }) {
  const quotes = useContext(Quotes);
  const summary = html`
    <${Mark} status=${statusOfCall(call)} />
    <b><${MarkedText} text=${call.tool_name} /></b>
    <code>${JSON.stringify(call.input_params).slice(0, MAX_PREVIEW_CHARS)}</code>
    <time>${call.sent ? formatSeconds(call.execution_time_ms / 1000) : "not sent"}</time>`;
  const showContent = () => html`
    ${call.invalid_arguments && html`<${Warning}>The arguments break the tool's schema: ${call.invalid_arguments}<//>`}
    <${Exchange} input=${call.input_params} result=${call.result} error=${call.error} asides=${call.asides} />`;
  return html`<${Fold} class="call" summary=${summary} open=${open || isQuoted(call, quotes)}>${showContent}<//>`;
}

/** @param {{text?: string}} props */
function Bubble({ text }) {
  if (!text) return null;
  return html`<div class="bubble"><${MarkedText} text=${text} /></div>`;
}

/** @param {{turn: Turn}} props */
function Message({ turn }) {
  // A quote that names no turn may stand in any.
  /** @param {Quote} quote */
  const mayStandHere = (quote) => (quote.turn_number ?? turn.turn_number) === turn.turn_number;
  const quotes = useContext(Quotes).filter(mayStandHere);
  /** @param {Call} call */
  const showCall = (call) => html`
    <${Bubble} text=${call.said_before} />
    <${ToolCall} call=${call} />`;
  return html`
    <${Quotes.Provider} value=${quotes}>
      <div class="message ${turn.speaker}" data-turn=${turn.turn_number}>
        <h5>${turn.speaker === "user" ? "User" : "Agent"}</h5>
        ${turn.tool_calls?.map(showCall)}
        <${Bubble} text=${turn.message} />
      </div>
    <//>`;
}

/**
 * Shows what stands between backticks as code.
 * @param {string} text
 */
function withCodeSpans(text) {
  return text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));
}

/** @param {{checks?: Check[]}} props */
function Checks({ checks = [] }) {
  if (!checks.length) return null;
  /** @param {Check} check */
  const showCheck = (check) => html`
    <li>
      <${Mark} status=${check.status} />
      <div>
        ${withCodeSpans(check.assertion)}
        ${check.message && html`<pre class="bad">${check.message}</pre>`}
      </div>
    </li>`;
  return html`<ul class="checks">${checks.map(showCheck)}</ul>`;
}

/** @param {{step: Step}} props */
function StepView({ step }) {
  const wentWrong = step.status === "failed" || step.status === "error";
  const summary = html`
    <${Mark} status=${step.status} />
    <span class="faint">${step.phase === "steps" ? "step" : step.phase} ${step.number}</span>
    <b>${step.step}</b>
    <code>${step.identity && `as ${step.identity}`}</code>
    <time>${formatSeconds(step.execution_time_ms / 1000)}</time>`;
  const showContent = () => html`
    ${step.message && !step.assertions?.length && html`<pre class="bad">${step.message}</pre>`}
    <${Checks} checks=${step.assertions} />
    <${Exchange} input=${step.input_params} result=${step.result} error=${step.error} asides=${step.asides} />
    <p class="faint">${step.at}</p>`;
  return html`<${Fold} class="call" summary=${summary} open=${wentWrong}>${showContent}<//>`;
}

/**
 * A trial's pieces in order, each under a key that the same piece of another trial shares.
 * A key is "rank.number", so sorting the keys of several trials keeps this order.
 * @param {Trial} trial @param {string | null} ending
 */
function piecesOf(trial, ending) {
  /** @type {Map<string, View>} */
  const pieces = new Map();
  /** @param {number} rank @param {string} phase */
  const addSteps = (rank, phase) => {
    for (const step of trial.steps ?? []) {
      if (step.phase === phase) pieces.set(`${rank}.${step.number}`, html`<${StepView} step=${step} />`);
    }
  };

  addSteps(1, "setup");
  for (const [index, turn] of (trial.turns ?? []).entries()) {
    pieces.set(`2.${index}`, html`<${Message} turn=${turn} />`);
  }
  if (ending) pieces.set("3.0", html`<p class="ending">The conversation ended because ${ending}.</p>`);
  addSteps(4, "steps");
  if (trial.assertions) pieces.set("5.0", html`<${Checks} checks=${trial.assertions} />`);
  addSteps(6, "verify");
  addSteps(7, "teardown");
  return pieces;
}

/** @param {{trial: Trial, ending: string | null}} props */
function Transcript({ trial, ending }) {
  const pieces = useMemo(() => [...piecesOf(trial, ending).values()], [trial]);
  // In a long transcript the failed step also comes first, since it may be beyond the first page.
  const isLong = pieces.length > PIECES_PER_PAGE;
  const failedStep = trial.steps?.find((step) => step.status === "failed");
  return html`
    <div class="transcript">
      ${isLong && failedStep && html`<${StepView} step=${failedStep} />`}
      <${Paged} items=${pieces} step=${PIECES_PER_PAGE} show=${(/** @type {View} */ piece) => piece} />
    </div>`;
}

/** @param {Criterion} criterion */
function criterionAsCheck(criterion) {
  return {
    assertion: criterion.criterion,
    status: criterion.verdict,
    message: criterion.verdict === "pass" ? "" : criterion.reasoning,
  };
}

/**
 * Trials side by side, turn against turn.
 * @param {{columns: TrialColumn[]}} props
 */
function SideBySide({ columns }) {
  const piecesByColumn = columns.map(({ trial, ending }) => piecesOf(trial, ending));
  const keys = [...new Set(piecesByColumn.flatMap((pieces) => [...pieces.keys()]))];
  keys.sort((left, right) => left.localeCompare(right, "en", { numeric: true }));

  /** @param {TrialColumn} column */
  const showHeader = ({ title, trial, cause }) => html`
    <header>
      <b>${title}</b> <${Pill} word=${trial.status} />
      <p class="faint">${cause ?? trial.message.split("\n")[0]}</p>
    </header>`;
  /** @param {string} key */
  const showRow = (key) => piecesByColumn.map((pieces) => html`<div>${pieces.get(key)}</div>`);
  /** @param {TrialColumn} column */
  const showCriteria = ({ trial }) =>
    html`<div><${Checks} checks=${trial.evaluation?.criteria.map(criterionAsCheck)} /></div>`;
  return html`
    <div class="table">
      <div class="aligned" style=${{ gridTemplateColumns: `repeat(${columns.length}, minmax(19rem, 1fr))` }}>
        ${columns.map(showHeader)}
        <${Paged} items=${keys} step=${100} show=${showRow} />
        ${columns.map(showCriteria)}
      </div>
    </div>`;
}
