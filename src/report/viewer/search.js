// Which cases are listed, and in what order.

/** @type {ShownStatus[]} */
const LISTING_ORDER = ["failed", "error", "running", "passed", "skipped"];

/** How long a search may keep the page from answering. */
const SEARCH_SLICE_MS = 25;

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
 * The rows that the status filter lets through: those whose name matches first, and then failures.
 * @param {Source} source @param {string | undefined} status @param {string[]} words
 */
function rankedRows(source, status, words) {
  /** @param {Row} row */
  const hasStatus = (row) => !status || [row.status, row.flaky && "flaky", row.stale && "stale"].includes(status);
  /** @param {Row} row */
  const rank = (row) => nameRank(row, words) * LISTING_ORDER.length + LISTING_ORDER.indexOf(row.status);
  return source.rows
    .map((row, index) => ({ row, index, rank: rank(row) }))
    .filter(({ row }) => hasStatus(row))
    .sort((left, right) => left.rank - right.rank);
}

/**
 * Gives a function that searches on for a moment. Rows are read in the order of the list, so what has been found
 * keeps its place.
 * @param {Source} source @param {Place} place @returns {() => Matches}
 */
function startSearch(source, place) {
  const words = (place.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const candidates = rankedRows(source, place.status, words);
  if (!words.length) return () => ({ rows: candidates.map(({ row }) => row), unread: 0 });

  /** @type {Row[]} */
  const rows = [];
  let readCount = 0;
  return () => {
    const deadline = performance.now() + SEARCH_SLICE_MS;
    while (readCount < candidates.length && performance.now() < deadline) {
      const { row, index } = candidates[readCount];
      const text = source.text(row, index);
      if (text === undefined) break;
      if (words.every((word) => text.includes(word))) rows.push(row);
      readCount += 1;
    }
    return { rows, unread: candidates.length - readCount };
  };
}

/**
 * What the search and the status filter let through so far. The view is drawn again until all rows have been read.
 * @param {Source} source @param {Place} place
 */
function useMatches(source, place) {
  const searchOn = useMemo(() => startSearch(source, place), [source, place.q, place.status]);
  const [round, setRound] = useState({});
  const matches = useMemo(searchOn, [searchOn, round]);
  useLayoutEffect(() => {
    if (!matches.unread) return undefined;
    const timer = setTimeout(() => setRound({}));
    return () => clearTimeout(timer);
  }, [matches]);
  return matches;
}
