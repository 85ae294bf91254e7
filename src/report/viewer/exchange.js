// A tool call or a step: what was sent, and what came back.

const MAX_PREVIEW_CHARS = 200;
const ASIDES_PER_PAGE = 50;

/** @param {{part: ResultPart, isError: boolean, at?: string}} props */
function PartView({ part, isError, at }) {
  const label = part.label && html`<code class="faint">${part.label}</code>`;
  if (!part.mediaUrl) {
    return html`${label}<pre class="result ${isError ? "bad" : ""}"><${MarkedText} text=${part.text} at=${at} /></pre>`;
  }
  if (part.mimeType?.startsWith("image")) return html`${label}<img src=${part.mediaUrl} alt="An image from the server" />`;
  return html`${label}<audio controls src=${part.mediaUrl} />`;
}

/** @param {{exchanged: Exchanged, at?: string}} props */
function Outcome({ exchanged, at = "" }) {
  const parts = useMemo(() => partsOf(exchanged), [exchanged]);
  const [isRaw, setRaw] = useState(false);
  const choice = useChoiceIn([at]);
  useLayoutEffect(() => {
    if (choice) setRaw(false);
  }, [choice]);
  if (!parts.length) return null;

  const raw = rawReplyOf(exchanged);
  const isError = !!exchanged.error;
  const content = isRaw
    ? html`<pre class="raw"><${MarkedText} text=${raw} /></pre>`
    : parts.map((part) => html`<${PartView} part=${part} isError=${isError} at=${at} />`);
  return html`
    <div class="heading">
      <h5>${isError ? "Error" : "Result"}</h5>
      ${raw && html`<button aria-pressed=${isRaw} onClick=${() => setRaw(!isRaw)}>Raw</button>`}
    </div>
    ${content}`;
}

/** @typedef {{input?: string, form?: string, outcome?: string}} ExchangeKeys The passages that may be quoted. */

/** @param {{exchanged: Exchanged, keys: ExchangeKeys}} props */
function Exchange({ exchanged, keys }) {
  const { input_params: input, asides = [], invalid_arguments: breach } = exchanged;
  const leastShown = useChoiceIn([keys.form ?? ""]) ? asides.length : 0;
  /** @param {Aside} aside */
  const showAside = (aside) =>
    html`<p class="aside">${aside.method} <${MarkedText} text=${textOfAside(aside)} at=${keys.form} /></p>`;
  return html`
    ${breach && html`<${Warning}>The arguments break the tool's schema: ${breach}<//>`}
    ${input !== undefined && html`
      <h5>Arguments</h5>
      <pre><${MarkedText} text=${pretty(input)} at=${keys.input} /></pre>`}
    <${Paged} items=${asides} step=${ASIDES_PER_PAGE} atLeast=${leastShown} show=${showAside} />
    <${Outcome} exchanged=${exchanged} at=${keys.outcome} />`;
}

/** @param {Call} call @returns {Status} */
function statusOfCall(call) {
  if (!call.sent) return "skipped";
  return call.error ? "failed" : "passed";
}

/** @param {{call: Call, open?: boolean, keys?: ExchangeKeys}} props */
function ToolCall({ call, open, keys = {} }) {
  const choice = useChoiceIn(Object.values(keys));
  const summary = html`
    <${Mark} status=${statusOfCall(call)} />
    <b><${MarkedText} text=${call.tool_name} at=${keys.input} /></b>
    <code>${cutTo(jsonText(call.input_params), MAX_PREVIEW_CHARS)}</code>
    <time>${call.sent ? formatSeconds(call.execution_time_ms / 1000) : "not sent"}</time>`;
  const showContent = () => html`<${Exchange} exchanged=${call} keys=${keys} />`;
  return html`<${Fold} class="call" summary=${summary} open=${choice || open}>${showContent}<//>`;
}

/** @param {Step} step */
function wentWrong(step) {
  return step.status === "failed" || step.status === "error";
}

/** @param {{step: Step}} props */
function StepTitle({ step }) {
  return html`
    <${Mark} status=${step.status} />
    <span class="faint">${step.phase === "steps" ? "step" : step.phase} ${step.number}</span>
    <b class="grow">${withCodeSpans(step.step)}</b>
    ${step.identity && html`<span class="faint">as ${step.identity}</span>`}
    <time>${formatSeconds(step.execution_time_ms / 1000)}</time>`;
}

/**
 * Its assertions, or else why it got to none.
 * @param {{step: Step}} props
 */
function StepChecks({ step }) {
  if (step.assertions) return html`<${Checks} checks=${step.assertions} />`;
  return step.message && html`<pre class="note ${toneOf(step.status)}">${withCodeSpans(step.message)}</pre>`;
}

/** @param {{step: Step, at?: string}} props */
function StepView({ step, at = "" }) {
  const choice = useChoiceIn([at]);
  const summary = html`<${StepTitle} step=${step} />`;
  const showContent = () => html`
    <${StepChecks} step=${step} />
    <${Exchange} exchanged=${step} keys=${{ outcome: at }} />
    <p class="faint">${step.at}</p>`;
  return html`<${Fold} class="call" summary=${summary} open=${choice || wentWrong(step)}>${showContent}<//>`;
}
