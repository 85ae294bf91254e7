// Two stored runs, compared.

/** @param {string} beforeId @param {string} afterId @returns {Promise<Compared>} */
function loadComparison(beforeId, afterId) {
  return api(`compare/${encodeURIComponent(beforeId)}/${encodeURIComponent(afterId)}`);
}

/** @typedef {{before: Row, after: Row}} RowPair One case in two runs. */

/**
 * The cases that both runs have. Those whose status changed come first, and then those with a model.
 * @param {Source} beforeRun @param {Source} afterRun
 */
function sharedCases(beforeRun, afterRun) {
  /** @param {Row} row */
  const caseKey = (row) => JSON.stringify([row.suite_id, row.test_id]);
  const earlierRows = Map.groupBy(beforeRun.rows, caseKey);
  /** @type {RowPair[]} */
  const pairs = [];
  for (const after of afterRun.rows) {
    const candidates = earlierRows.get(caseKey(after));
    if (!candidates) continue;
    const before = candidates.find((row) => row.model === after.model) ?? candidates[0];
    pairs.push({ before, after });
  }
  /** @param {RowPair} pair */
  const statusRank = ({ before, after }) => (before.status === after.status ? 1 : 0);
  /** @param {RowPair} pair */
  const modelRank = ({ after }) => (after.model ? 0 : 1);
  return pairs.sort((left, right) => statusRank(left) - statusRank(right) || modelRank(left) - modelRank(right));
}

/** @param {{beforeRun: Source, afterRun: Source, pair: RowPair}} props */
function CasePair({ beforeRun, afterRun, pair }) {
  const load = () => Promise.all([beforeRun.detail(pair.before), afterRun.detail(pair.after)]);
  const { value: details, error } = useLoaded(load, [pair.after]);
  if (!details) return html`<${Waiting} error=${error} />`;

  const [before, after] = details;
  const columns = [
    columnOf(before, leadTrialIndex(before.entry), `Before, ${shortIdOf(beforeRun.head)}`),
    columnOf(after, leadTrialIndex(after.entry), `After, ${shortIdOf(afterRun.head)}`),
  ];
  return html`<${SideBySide} columns=${columns.filter((column) => column.trial)} />`;
}

/** @param {{beforeRun: Source, afterRun: Source, place: Place}} props */
function ComparedTranscripts({ beforeRun, afterRun, place }) {
  const pairs = sharedCases(beforeRun, afterRun);
  if (!pairs.length) return null;
  const shown = pairs.find((pair) => pair.after.name === place.case) ?? pairs[0];
  /** @param {RowPair} pair */
  const showOption = ({ before, after }) =>
    html`<option value=${after.name}>${after.name}: ${before.status} → ${after.status}</option>`;
  return html`
    <${Section} title="Transcripts">
      <p>
        <select aria-label="Case" value=${shown.after.name} onChange=${keepInPlace("case")}>
          ${pairs.map(showOption)}
        </select>
      </p>
      <${CasePair} beforeRun=${beforeRun} afterRun=${afterRun} pair=${shown} />
    <//>`;
}

/** @param {{place: Place}} props */
function CompareView({ place }) {
  const { before: beforeId = "", after: afterId = "" } = place;
  const load = () => Promise.all([loadRun(beforeId), loadRun(afterId), loadComparison(beforeId, afterId)]);
  const { value, error } = useLoaded(load, [beforeId, afterId]);
  if (!value) return html`<main class="page"><${Waiting} error=${error} /></main>`;

  const [beforeRun, afterRun, compared] = value;
  const beforeLink = html`<a href=${href({ run: beforeId })}>${formatDate(beforeRun.head.timestamp)}</a>`;
  const afterLink = html`<a href=${href({ run: afterId })}>${formatDate(afterRun.head.timestamp)}</a>`;
  return html`
    <main class="page">
      <h1>${afterRun.head.suite}</h1>
      <p class="faint">${beforeLink} → ${afterLink}</p>
      <${ComparisonView} compared=${compared} />
      <${ComparedTranscripts} beforeRun=${beforeRun} afterRun=${afterRun} place=${place} />
    </main>`;
}
