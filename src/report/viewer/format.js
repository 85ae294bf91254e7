// Figures and facts as words.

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

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} timestamp */
function formatDate(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/**
 * The start of a text, without half a character at its end.
 * @param {string} text @param {number} length
 */
function cutTo(text, length) {
  return text.length > length ? text.slice(0, length).replace(/\p{Surrogate}$/u, "") : text;
}

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * One line of those facts that are known.
 * @param {unknown[]} facts
 */
function joinFacts(facts) {
  return facts.filter(Boolean).join(" · ");
}
