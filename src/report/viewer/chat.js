// A trial's conversation and steps, with the judge's quotes marked in place.

const Quotes = preact.createContext(/** @type {Quote[]} */ ([]));
const MAX_SHOWN_CHARS = 20_000;
const SHOWN_MEDIA = /^(image\/(png|jpeg|gif|webp)|audio\/[\w.+-]+)$/;

/** The form in which the judge's quotes were checked, with where each character came from. @param {string} text */
function squash(text) {
  let squashed = "";
  /** @type {number[]} */
  const places = [];
  for (const { 0: found, index } of text.matchAll(/\\+[nrt]?|[^]/gu)) {
    const kept = /^[\s\\]/.test(found) ? "" : found.toLowerCase().replace(/[‘’]/, "'").replace(/[“”]/, '"');
    squashed += kept;
    for (let unit = 0; unit < kept.length; unit++) places.push(index + Math.min(unit, found.length - 1));
  }
  return { squashed, places };
}

/** Where the quotes stand in a text. One may take in the JSON around a message. @param {string} text @param {Quote[]} quotes */
function located(text, quotes) {
  if (!quotes.length) return [];
  const { squashed, places } = squash(text);
  const ranges = quotes.flatMap((quote) => {
    const bare = quote.text.replace(/^\W*(user|agent|result|error|tool_call|arguments)"\s*:/, "");
    const trimmed = (/** @type {string} */ form) => form.replace(/^[\s"'“”‘’….]+|[\s"'“”‘’….]+$/g, "");
    const forms = [quote.text, trimmed(quote.text), trimmed(bare.replace(/["}\s]+$/, ""))].map((form) => squash(form).squashed);
    const wanted = forms.find((form) => form && squashed.includes(form));
    if (wanted) return [[places[squashed.indexOf(wanted)], places[squashed.indexOf(wanted) + wanted.length - 1] + 1]];
    return squashed.length > 3 && forms[0].includes(squashed) ? [[0, text.length]] : [];
  });
  return ranges.sort((a, b) => a[0] - b[0]).filter((range, index, all) => !index || range[0] >= all[index - 1][1]);
}

/** @param {{text: string}} props */
function Marked({ text }) {
  const ranges = located(text, preactHooks.useContext(Quotes));
  const [isWhole, setWhole] = useState(false);
  const end = isWhole ? text.length : Math.max(MAX_SHOWN_CHARS, ranges.at(-1)?.[1] ?? 0);
  const parts = ranges.map(([from, to], index) => html`${text.slice(ranges[index - 1]?.[1] ?? 0, from)}<mark>${text.slice(from, to)}</mark>`);
  return html`${parts}${text.slice(ranges.at(-1)?.[1] ?? 0, end)}${text.length > end && html`<button class="more" onClick=${() => setWhole(true)}>Show the other ${text.length - end} characters</button>`}`;
}

/** The texts and the media of a result. @param {Json} result @returns {{text?: string, media?: string, kind?: string}[]} */
function partsOf(result) {
  const list = (/** @type {string} */ key) => (Array.isArray(result?.[key]) ? result[key] : []);
  const parts = [...list("content"), ...list("contents"), ...list("messages").map((/** @type {Json} */ message) => message?.content)].map((block) => {
    const { text, mimeType, data, blob } = block?.resource ?? block ?? {};
    if (SHOWN_MEDIA.test(mimeType) && typeof (data ?? blob) === "string") return { media: `data:${mimeType};base64,${data ?? blob}`, kind: String(mimeType) };
    return { text: pretty(typeof text === "string" ? text : block) };
  });
  const data = result?.structuredContent && pretty(result.structuredContent);
  if (data && !parts.some((part) => part.text === data)) parts.push({ text: data });
  return parts.length || !result ? parts : [{ text: pretty(result) }];
}

/** @param {{input: Json, result: Json, error?: string | null, asides?: Aside[]}} props */
function Exchange({ input, result, error, asides = [] }) {
  const parts = result ? partsOf(result) : error ? [{ text: error }] : [];
  const part = (/** @type {ReturnType<typeof partsOf>[0]} */ { text, media, kind }) =>
    !media ? html`<pre class=${error ? "bad" : ""}><${Marked} text=${text} /></pre>` : kind?.startsWith("image") ? html`<img src=${media} alt="An image from the server" />` : html`<audio controls src=${media} />`;
  return html`${input !== undefined && html`<h5>Arguments</h5><pre><${Marked} text=${pretty(input)} /></pre>`}
    ${asides.slice(0, 50).map((aside) => html`<p class="aside">${aside.method} <${Marked} text=${JSON.stringify(aside.params) + (aside.answer ? ` → ${JSON.stringify(aside.answer)}` : "")} /></p>`)}
    ${parts.length > 0 && html`<h5>${error ? "Error" : "Result"}</h5>${parts.map(part)}`}`;
}

/** @param {{call: Call, open?: boolean}} props */
function ToolCall({ call, open }) {
  const quotes = preactHooks.useContext(Quotes);
  const texts = quotes.length ? [pretty(call.input_params), call.error ?? "", ...partsOf(call.result).map((part) => part.text ?? "")] : [];
  const summary = html`<${Mark} status=${!call.sent ? "skipped" : call.error ? "failed" : "passed"} /><b><${Marked} text=${call.tool_name} /></b>
    <code>${JSON.stringify(call.input_params).slice(0, 200)}</code><time>${call.sent ? seconds(call.execution_time_ms / 1000) : "not sent"}</time>`;
  return html`<${Fold} class="call" summary=${summary} open=${open || texts.some((text) => located(text, quotes).length > 0)}>
    ${() => html`${call.invalid_arguments && html`<p class="note doubt">The arguments break the tool's schema: ${call.invalid_arguments}</p>`}
      <${Exchange} input=${call.input_params} result=${call.result} error=${call.error} asides=${call.asides} />`}<//>`;
}

/** @param {{turn: Turn}} props */
function Message({ turn }) {
  const quotes = preactHooks.useContext(Quotes).filter((/** @type {Quote} */ quote) => (quote.turn_number ?? turn.turn_number) === turn.turn_number);
  const bubble = (/** @type {string | undefined} */ text) => text && html`<div class="bubble"><${Marked} text=${text} /></div>`;
  return html`<${Quotes.Provider} value=${quotes}><div class="message ${turn.speaker}" data-turn=${turn.turn_number}>
    <h5>${turn.speaker === "user" ? "User" : "Agent"}</h5>
    ${turn.tool_calls?.map((call) => html`${bubble(call.said_before)}<${ToolCall} call=${call} />`)}${bubble(turn.message)}</div><//>`;
}

/** @param {{checks?: Check[]}} props */
const Checks = ({ checks = [] }) => checks.length > 0 && html`<ul class="checks">${checks.map((check) => html`<li><${Mark} status=${check.status} /><div>${check.assertion.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part))}${check.message && html`<pre class="bad">${check.message}</pre>`}</div></li>`)}</ul>`;

/** @param {{step: Step}} props */
function StepView({ step }) {
  const summary = html`<${Mark} status=${step.status} /><span class="faint">${step.phase === "steps" ? "step" : step.phase} ${step.number}</span><b>${step.step}</b>
    <code>${step.identity && `as ${step.identity}`}</code><time>${seconds(step.execution_time_ms / 1000)}</time>`;
  return html`<${Fold} class="call" summary=${summary} open=${step.status === "failed" || step.status === "error"}>
    ${() => html`${step.message && !step.assertions?.length && html`<pre class="bad">${step.message}</pre>`}<${Checks} checks=${step.assertions} />
      <${Exchange} input=${step.input_params} result=${step.result} error=${step.error} asides=${step.asides} /><p class="faint">${step.at}</p>`}<//>`;
}

/** A trial's parts in order, each under a key that the same part of another trial shares. @param {Trial} trial @param {string | null} ending @returns {Map<string, View>} */
function piecesOf(trial, ending) {
  const steps = (/** @type {string} */ phase, /** @type {number} */ rank) =>
    (trial.steps ?? []).filter((step) => step.phase === phase).map((step) => [`${rank}.${step.number}`, html`<${StepView} step=${step} />`]);
  const turns = (trial.turns ?? []).map((turn, index) => [`2.${index}`, html`<${Message} turn=${turn} />`]);
  const end = ending ? [["3.0", html`<p class="ending">The conversation ended because ${ending}.</p>`]] : [];
  const checks = trial.assertions ? [["5.0", html`<${Checks} checks=${trial.assertions} />`]] : [];
  return new Map(/** @type {[string, View][]} */ ([...steps("setup", 1), ...turns, ...end, ...steps("steps", 4), ...checks, ...steps("verify", 6), ...steps("teardown", 7)]));
}

/** @param {{trial: Trial, ending: string | null}} props */
function Transcript({ trial, ending }) {
  const pieces = useMemo(() => [...piecesOf(trial, ending).values()], [trial]);
  const failed = (trial.steps ?? []).find((step) => step.status === "failed");
  return html`<div class="transcript">${pieces.length > 200 && failed && html`<${StepView} step=${failed} />`}<${Paged} items=${pieces} step=${200} show=${(/** @type {View} */ piece) => piece} /></div>`;
}

/** Trials side by side, turn against turn. @param {{columns: {title: string, trial: Trial, ending: string | null, cause: string | null}[]}} props */
function Aligned({ columns }) {
  const pieces = columns.map(({ trial, ending }) => piecesOf(trial, ending));
  const keys = [...new Set(pieces.flatMap((own) => [...own.keys()]))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const judged = (/** @type {Criterion} */ one) => ({ assertion: one.criterion, status: one.verdict, message: one.verdict === "pass" ? "" : one.reasoning });
  return html`<div class="table"><div class="aligned" style=${{ gridTemplateColumns: `repeat(${columns.length}, minmax(19rem, 1fr))` }}>
    ${columns.map(({ title, trial, cause }) => html`<header><b>${title}</b> <${Pill} word=${trial.status} /><p class="faint">${cause ?? trial.message.split("\n")[0]}</p></header>`)}
    <${Paged} items=${keys} step=${100} show=${(/** @type {string} */ key) => pieces.map((own) => html`<div>${own.get(key)}</div>`)} />
    ${columns.map(({ trial }) => html`<div><${Checks} checks=${trial.evaluation?.criteria.map(judged)} /></div>`)}</div></div>`;
}
