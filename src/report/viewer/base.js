// What all views share: text that stays text, the address bar, and small parts.

const { useState, useEffect, useMemo, useRef } = preactHooks;

/** Makes control characters, and those that reorder text, visible. @param {string} text */
function printable(text) {
  return text.replace(/[^\P{Cc}\n\t\r]|[\u202a-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/** @param {unknown} child @returns {View} */
function cleaned(child) {
  return typeof child === "string" ? printable(child) : Array.isArray(child) ? child.map(cleaned) : /** @type {View} */ (child);
}

// Preact makes text nodes of strings, so nothing from a run is ever parsed as markup.
const markup = htm.bind((type, props, ...children) => preact.h(type, props, ...children.map(cleaned)));
/** @param {TemplateStringsArray} parts @param {unknown[]} values */
const html = (parts, ...values) => cleaned(markup(parts, ...values));

/** Keeps all digits of an integer that a double cannot hold. @param {string} text @returns {Json} */
function parseJson(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d{16,}$/.test(context?.source ?? "") ? (JSON.rawJSON?.(context?.source ?? "") ?? value) : value;
  return JSON.parse(text, /\d{16}/.test(text) ? revive : undefined);
}

/** A text that is JSON comes laid out too. @param {Json} value @returns {string} */
function pretty(value) {
  try {
    return JSON.stringify(typeof value === "string" && /^\s*[[{]/.test(value) ? parseJson(value) : value, null, 2).replace(/^".*"$/s, () => value);
  } catch {
    return typeof value === "string" ? value : "";
  }
}

/** @param {string} path @param {object} [body] @returns {Promise<Json>} */
async function api(path, body) {
  const response = await fetch(`/api/${path}${location.search}`, body && { method: "POST", body: JSON.stringify(body) });
  const answer = parseJson(await response.text());
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @returns {Place} */
function here() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Place} place */
function href(place) {
  return `#${new URLSearchParams(/** @type {string[][]} */ (Object.entries(place).filter(([, value]) => value)))}`;
}

/** Changes the address without a step in the history. @param {Place} change */
function amend(change) {
  history.replaceState(null, "", href({ ...here(), ...change }));
  dispatchEvent(new Event("hashchange"));
}

function usePlace() {
  const [place, setPlace] = useState(here);
  useEffect(() => {
    const follow = () => setPlace(here());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}

/**
 * Loads a value, and again each second for as long as `goesOn` says so.
 * @template T @param {() => Promise<T>} load @param {unknown[]} inputs @param {(value: T) => boolean | undefined} [goesOn]
 * @returns {{value?: T, error?: string}}
 */
function useLoaded(load, inputs, goesOn) {
  const key = useMemo(() => ({}), inputs);
  const [state, setState] = useState(/** @type {{key?: object, value?: T, error?: string}} */ ({}));
  useEffect(() => {
    let isWanted = true;
    const attempt = async () => {
      /** @type {{value?: T, error?: string}} */
      const loaded = await load().then((value) => ({ value }), (error) => ({ error: error.message }));
      if (isWanted) setState({ key, ...loaded });
      if (loaded.value && goesOn?.(loaded.value)) setTimeout(() => isWanted && attempt(), 1000);
    };
    attempt();
    return () => (isWanted = false);
  }, [key]);
  return state.key === key ? state : {};
}

/** @param {number} value */
const seconds = (value) => (value < 0.9995 ? `${(value * 1000).toFixed(value < 0.01 ? 1 : 0)} ms` : value < 120 ? `${value.toFixed(1)} s` : `${Math.floor(value / 60)} min ${Math.floor(value % 60)} s`);
/** @param {number} rate */
const percent = (rate) => `${rate > 0 && rate < 1 ? Math.min(99, Math.max(1, Math.round(rate * 100))) : rate * 100}%`;
/** @param {number | null} value */
const dollars = (value) => (value === null ? "–" : `$${value.toFixed(4)}`);
/** @param {string} timestamp */
const when = (timestamp) => new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @type {Record<string, string>} */
const TONES = { passed: "good", pass: "good", fixed: "good", failed: "bad", fail: "bad", regression: "bad", breaking: "bad", critical: "bad", high: "bad", error: "doubt", unsure: "doubt", warning: "doubt", unsettled: "doubt", medium: "doubt", flaky: "doubt", interrupted: "doubt", running: "live" };
/** @type {Record<string, string>} */
const MARKS = { good: "✓", bad: "✕", doubt: "?" };

/** @param {{word: string}} props */
const Pill = ({ word }) => html`<span class="pill ${TONES[word] ?? ""}">${word}</span>`;

/** @param {{status: string}} props */
const Mark = ({ status }) => html`<span class="mark ${TONES[status] ?? ""}" role="img" aria-label=${status}>${status === "warning" ? "!" : (MARKS[TONES[status]] ?? "–")}</span>`;

/** @param {{error?: string}} props */
const Waiting = ({ error }) => (error ? html`<p class="note bad" role="alert">${error}</p>` : html`<p class="faint waiting">Loading…</p>`);

/** @param {{title: string, children: View}} props */
const Section = ({ title, children }) => html`<section><h3>${title}</h3>${children}</section>`;

/** Shows a long list a part at a time. @template T @param {{items: T[], step: number, atLeast?: number, show: (item: T, index: number) => View}} props */
function Paged({ items, step, atLeast = 0, show }) {
  const [asked, setAsked] = useState(step);
  const count = Math.max(asked, atLeast);
  return html`${items.slice(0, count).map(show)}
    ${items.length > count && html`<button class="more" onClick=${() => setAsked(count + 5 * step)}>Show more of the other ${items.length - count}</button>`}`;
}

/** Builds its content only once it is open. @param {{summary: View, open?: boolean, class?: string, children: () => View}} props */
function Fold({ summary, open = false, class: kind = "", children }) {
  const [isOpen, setOpen] = useState(open);
  useEffect(() => void (open && setOpen(true)), [open]);
  /** @param {Event} event */
  const toggle = (event) => setOpen(/** @type {HTMLDetailsElement} */ (event.currentTarget).open);
  return html`<details class="fold ${kind}" open=${isOpen} onToggle=${toggle}><summary>${summary}</summary>${isOpen && html`<div class="inside">${children()}</div>`}</details>`;
}

/** @param {{sheet: Sheet, title?: string}} props */
function Table({ sheet, title }) {
  if (!sheet.rows.length) return null;
  const row = (/** @type {string[]} */ cells) => html`<tr>${cells.map((cell, column) => html`<td>${sheet.head[column] === "Change" ? html`<${Pill} word=${cell} />` : cell}</td>`)}</tr>`;
  const table = html`<div class="table"><table><thead><tr>${sheet.head.map((name) => html`<th>${name}</th>`)}</tr></thead><tbody>${sheet.rows.slice(0, 500).map(row)}</tbody></table></div>
    ${sheet.rows.length > 500 && html`<p class="faint">The JSON report has ${sheet.rows.length - 500} more.</p>`}`;
  return title ? html`<${Section} title=${title}>${table}<//>` : table;
}

/** @param {{usage?: Record<string, Usage>}} props */
function UsageTable({ usage = {} }) {
  const tokens = (/** @type {number | null} */ count) => count?.toLocaleString() ?? "–";
  const rows = Object.entries(usage).map(([role, used]) => [role === "user" ? "simulated user" : role, `${used.requests}`, tokens(used.input_tokens), tokens(used.output_tokens), seconds(used.seconds), dollars(used.cost_usd)]);
  return html`<${Table} title="Tokens and cost" sheet=${{ head: ["Role", "Requests", "Tokens in", "Tokens out", "Time", "Cost"], rows }} />`;
}

/** @param {{command: string}} props */
function Command({ command }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => navigator.clipboard?.writeText(command).then(() => setCopied(true));
  return html`<div class="command"><code>${command}</code><button onClick=${copy}>${isCopied ? "Copied" : "Copy"}</button></div>`;
}

/** @param {{counts: Tally}} props */
const Bar = ({ counts }) => html`<div class="bar" aria-hidden="true">${/** @type {Status[]} */ (["passed", "failed", "error", "skipped"]).map((status) => counts[status] > 0 && html`<i class=${TONES[status]} style=${{ flexGrow: counts[status] }} />`)}</div>`;
