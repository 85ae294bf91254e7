// Which cases are listed, and in what order.

/** @type {ShownStatus[]} */
const LISTING_ORDER = ["failed", "error", "running", "passed", "skipped"];

/**
 * How well a row's name fits a search, the best fit being 0.
 * @param {Row} row @param {string[]} words
 */
function nameRank(row, words) {
  const name = row.name.toLowerCase();
  const phrase = words.join(" ");
  if (name === phrase || row.test_id.toLowerCase() === phrase) return 0;
  return words.every((word) => name.includes(word)) ? 1 : 2;
}

/**
 * The rows that the search and the status filter let through: those whose name matches first, and then failures.
 * @param {Source} source @param {Place} place
 */
function matchingRows(source, place) {
  const words = (place.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {Row} row */
  const hasStatus = (row) => !place.status || [row.status, row.flaky && "flaky", row.stale && "stale"].includes(place.status);
  /** @param {Row} row @param {number} index */
  const hasWords = (row, index) => words.every((word) => source.text(row, index).includes(word));
  /** @param {Row} row */
  const rank = (row) => nameRank(row, words) * LISTING_ORDER.length + LISTING_ORDER.indexOf(row.status);
  return source.rows
    .filter((row, index) => hasStatus(row) && hasWords(row, index))
    .sort((left, right) => rank(left) - rank(right));
}
