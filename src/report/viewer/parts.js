// The small parts that views are made of.

/**
 * The class that colours each word.
 * @type {Record<string, string>}
 */
const TONES = {
  passed: "good",
  pass: "good",
  fixed: "good",
  better: "good",
  gained: "good",
  failed: "bad",
  fail: "bad",
  regression: "bad",
  worse: "bad",
  lost: "bad",
  breaking: "bad",
  critical: "bad",
  high: "bad",
  error: "doubt",
  unsure: "doubt",
  warning: "doubt",
  unsettled: "doubt",
  medium: "doubt",
  flaky: "doubt",
  stale: "doubt",
  overruled: "doubt",
  interrupted: "doubt",
  running: "live",
};

/** @type {Record<string, string>} */
const SYMBOLS = { good: "✓", bad: "✕", doubt: "?", live: "…" };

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
  if (error) return html`<p class="note bad" role="alert">${withCodeSpans(error)}</p>`;
  return html`<p class="faint waiting">Loading…</p>`;
}

/** @param {{children: View}} props */
function Warning({ children }) {
  const parts = [children].flat().map((child) => (typeof child === "string" ? withCodeSpans(child) : child));
  return html`<p class="note doubt prose">${parts}</p>`;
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
 * It opens whenever `open` becomes true or another object.
 * @param {{summary: View, open?: boolean | object, class?: string, children: () => View}} props
 */
function Fold({ summary, open = false, class: className = "", children }) {
  const [isOpen, setOpen] = useState(!!open);
  useLayoutEffect(() => {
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
 * @param {{counts: Partial<Record<ShownStatus, number>>}} props
 */
function StatusBar({ counts }) {
  /** @type {ShownStatus[]} */
  const statuses = ["passed", "failed", "error", "skipped", "running"];
  /** @param {ShownStatus} status */
  const showShare = (status) =>
    !!counts[status] && html`<i class=${TONES[status]} style=${{ flexGrow: counts[status] }} />`;
  return html`<div class="bar" aria-hidden="true">${statuses.map(showShare)}</div>`;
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
        ${check.message && html`<pre class=${toneOf(check.status)}>${withCodeSpans(check.message)}</pre>`}
      </div>
    </li>`;
  return html`<ul class="checks">${checks.map(showCheck)}</ul>`;
}
