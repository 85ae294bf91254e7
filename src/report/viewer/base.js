// What all views share: text that stays text, the address bar, and small parts.
//
// An `html` template drops whitespace that holds a line break. So a space between two inline parts has to stand within
// a line, or be written `${" "}`.

const { useState, useEffect, useLayoutEffect, useMemo, useRef, useContext, useErrorBoundary } = preactHooks;

/**
 * Makes control characters, and those that reorder text, visible.
 * @param {string} text
 */
function printable(text) {
  const invisible = /[^\P{Cc}\n\t\r]|[\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(invisible, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/** @param {unknown} child @returns {View} */
function cleaned(child) {
  if (typeof child === "string") return printable(child);
  if (Array.isArray(child)) return child.map(cleaned);
  return /** @type {View} */ (child);
}

// Preact makes text nodes of strings, so nothing from a run is ever parsed as markup.
const markup = htm.bind((type, props, ...children) => preact.h(type, props, ...children.map(cleaned)));

/** @param {TemplateStringsArray} parts @param {unknown[]} values */
function html(parts, ...values) {
  return cleaned(markup(parts, ...values));
}

/**
 * Keeps all digits of an integer that a double cannot hold.
 * @param {string} _key @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  const source = context?.source ?? "";
  if (!/^-?\d{16,}$/.test(source)) return value;
  return JSON.rawJSON?.(source) ?? value;
}

/** @param {string} text @returns {Json} */
function parseJson(text) {
  const hasLongNumber = /\d{16}/.test(text);
  return JSON.parse(text, hasLongNumber ? keepDigits : undefined);
}

/**
 * A value as indented JSON. A text comes without quotes, and is laid out too if it holds JSON.
 * @param {Json} value @returns {string}
 */
function pretty(value) {
  try {
    const looksLikeJson = typeof value === "string" && /^\s*[[{]/.test(value);
    const laidOut = JSON.stringify(looksLikeJson ? parseJson(value) : value, null, 2);
    return laidOut.startsWith('"') ? value : laidOut;
  } catch {
    return typeof value === "string" ? value : "";
  }
}

/**
 * What is shown, as the address says after its `#`.
 * @returns {Place}
 */
function currentPlace() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Place} place */
function href(place) {
  const filled = /** @type {string[][]} */ (Object.entries(place).filter(([, value]) => value));
  return `#${new URLSearchParams(filled)}`;
}

/**
 * Changes the address without a step in the history.
 * @param {Place} change
 */
function amendPlace(change) {
  history.replaceState(null, "", href({ ...currentPlace(), ...change }));
  dispatchEvent(new Event("hashchange"));
}

/**
 * A handler that keeps a field's value in the address.
 * @param {string} key @returns {(event: Event) => void}
 */
function keepInPlace(key) {
  return (event) => {
    const field = /** @type {HTMLInputElement | HTMLSelectElement} */ (event.target);
    amendPlace({ [key]: field.value });
  };
}

function usePlace() {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => {
    const follow = () => setPlace(currentPlace());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}

/** @param {number} seconds */
function formatSeconds(seconds) {
  if (seconds < 0.01) return `${(seconds * 1000).toFixed(1)} ms`;
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

/**
 * Rounding never makes 0% or 100%.
 * @param {number} rate
 */
function formatPercent(rate) {
  if (rate > 0 && rate < 1) return `${Math.min(99, Math.max(1, Math.round(rate * 100)))}%`;
  return `${rate * 100}%`;
}

/** @param {number | null} dollars */
function formatDollars(dollars) {
  return dollars === null ? "–" : `$${dollars.toFixed(4)}`;
}

/** @param {number | null} count */
function formatCount(count) {
  return count?.toLocaleString() ?? "–";
}

/** @param {string} timestamp */
function formatDate(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** @param {string} text */
function capitalized(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/**
 * One line of those facts that are known.
 * @param {unknown[]} facts
 */
function joinFacts(facts) {
  return facts.filter(Boolean).join(" · ");
}

/**
 * The class that colours each word.
 * @type {Record<string, string>}
 */
const TONES = {
  passed: "good",
  pass: "good",
  fixed: "good",
  failed: "bad",
  fail: "bad",
  regression: "bad",
  breaking: "bad",
  critical: "bad",
  high: "bad",
  error: "doubt",
  unsure: "doubt",
  warning: "doubt",
  unsettled: "doubt",
  medium: "doubt",
  flaky: "doubt",
  interrupted: "doubt",
  running: "live",
};

/** @type {Record<string, string>} */
const SYMBOLS = { good: "✓", bad: "✕", doubt: "?" };

const MAX_TABLE_ROWS = 500;

/** @param {string} word */
function toneOf(word) {
  return TONES[word] ?? "";
}

/** @param {string} status */
function symbolOf(status) {
  if (status === "warning") return "!";
  return SYMBOLS[toneOf(status)] ?? "–";
}

/** @param {number} exitCode */
function wordForExit(exitCode) {
  return { 0: "passed", 1: "failed", 130: "interrupted" }[exitCode] ?? "error";
}

/** @param {{word: string}} props */
function Pill({ word }) {
  return html`<span class="pill ${toneOf(word)}">${word}</span>`;
}

/** @param {{status: string}} props */
function Mark({ status }) {
  return html`<span class="mark ${toneOf(status)}" role="img" aria-label=${status}>${symbolOf(status)}</span>`;
}

/**
 * Stands in for what is still loading, or could not be loaded.
 * @param {{error?: string}} props
 */
function Waiting({ error }) {
  if (error) return html`<p class="note bad" role="alert">${error}</p>`;
  return html`<p class="faint waiting">Loading…</p>`;
}

/** @param {{children: View}} props */
function Warning({ children }) {
  return html`<p class="note doubt">${children}</p>`;
}

/** @param {{title: string, children: View}} props */
function Section({ title, children }) {
  return html`
    <section>
      <h3>${title}</h3>
      ${children}
    </section>`;
}

/** @param {{values: string[]}} props */
function Options({ values }) {
  return values.map((value) => html`<option value=${value}>${value}</option>`);
}

/**
 * Shows a long list a part at a time.
 * @template T
 * @param {{items: T[], step: number, atLeast?: number, show: (item: T, index: number) => View}} props
 */
function Paged({ items, step, atLeast = 0, show }) {
  const [askedCount, setAskedCount] = useState(step);
  const shownCount = Math.max(askedCount, atLeast);
  const hiddenCount = items.length - shownCount;
  const showMore = () => setAskedCount(shownCount + 5 * step);
  return html`
    ${items.slice(0, shownCount).map(show)}
    ${hiddenCount > 0 && html`<button class="more" onClick=${showMore}>Show more of the other ${hiddenCount}</button>`}
  `;
}

/**
 * Builds its content only once it is open, which is why its child is a function.
 * @param {{summary: View, open?: boolean, class?: string, children: () => View}} props
 */
function Fold({ summary, open = false, class: className = "", children }) {
  const [isOpen, setOpen] = useState(open);
  useEffect(() => {
    if (open) setOpen(true);
  }, [open]);
  /** @param {Event} event */
  const toggle = (event) => setOpen(/** @type {HTMLDetailsElement} */ (event.currentTarget).open);
  return html`
    <details class="fold ${className}" open=${isOpen} onToggle=${toggle}>
      <summary>${summary}</summary>
      ${isOpen && html`<div class="inside">${children()}</div>`}
    </details>`;
}

/** @param {{head: string[], cells: string[]}} props */
function TableRow({ head, cells }) {
  /** @param {string} text @param {number} column */
  const showCell = (text, column) => {
    const content = head[column] === "Change" ? html`<${Pill} word=${text} />` : text;
    return html`<td>${content}</td>`;
  };
  return html`<tr>${cells.map(showCell)}</tr>`;
}

/** @param {{sheet: Sheet, title?: string}} props */
function Table({ sheet, title }) {
  if (!sheet.rows.length) return null;
  const shownRows = sheet.rows.slice(0, MAX_TABLE_ROWS);
  const hiddenCount = sheet.rows.length - shownRows.length;
  const table = html`
    <div class="table">
      <table>
        <thead>
          <tr>${sheet.head.map((name) => html`<th>${name}</th>`)}</tr>
        </thead>
        <tbody>${shownRows.map((cells) => html`<${TableRow} head=${sheet.head} cells=${cells} />`)}</tbody>
      </table>
    </div>
    ${hiddenCount > 0 && html`<p class="faint">The JSON report has ${hiddenCount} more.</p>`}`;
  return title ? html`<${Section} title=${title}>${table}<//>` : table;
}

/** @param {{usage?: Record<string, Usage>}} props */
function UsageTable({ usage = {} }) {
  const head = ["Role", "Requests", "Tokens in", "Tokens out", "Time", "Cost"];
  const rows = Object.entries(usage).map(([role, used]) => [
    role === "user" ? "simulated user" : role,
    `${used.requests}`,
    formatCount(used.input_tokens),
    formatCount(used.output_tokens),
    formatSeconds(used.seconds),
    formatDollars(used.cost_usd),
  ]);
  return html`<${Table} title="Tokens and cost" sheet=${{ head, rows }} />`;
}

/** @param {{command: string}} props */
function Command({ command }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => navigator.clipboard?.writeText(command).then(() => setCopied(true));
  return html`
    <div class="command">
      <code>${command}</code>
      <button onClick=${copy}>${isCopied ? "Copied" : "Copy"}</button>
    </div>`;
}

/**
 * Each status takes its share of the width.
 * @param {{counts: Tally}} props
 */
function StatusBar({ counts }) {
  /** @type {Status[]} */
  const statuses = ["passed", "failed", "error", "skipped"];
  /** @param {Status} status */
  const showShare = (status) =>
    counts[status] > 0 && html`<i class=${TONES[status]} style=${{ flexGrow: counts[status] }} />`;
  return html`<div class="bar" aria-hidden="true">${statuses.map(showShare)}</div>`;
}
