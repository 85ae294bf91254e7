// Trials side by side, turn against turn.

const ROWS_PER_PAGE = 100;

/**
 * Takes the first trial of each status, then the second of each, so that a failure and a pass stand next to each other.
 * @param {Detail} detail
 */
function contrastingColumns(detail) {
  const { trials } = detail.entry;
  const byStatus = [...Map.groupBy(trials.keys(), (index) => trials[index].status).values()];
  return byStatus
    .flatMap((indexes) => indexes.map((index, earlierAlike) => ({ index, earlierAlike })))
    .sort((left, right) => left.earlierAlike - right.earlierAlike)
    .map(({ index }) => columnOf(detail, index, `Trial ${numberOf(trials[index])}`));
}

/**
 * Its children are the cells of one column of the grid.
 * @param {{column: TrialColumn, pieces: Map<string, View>, keys: string[]}} props
 */
function AlignedTrial({ column, pieces, keys }) {
  const { title, trial } = column;
  const choice = useQuoteChoice(trial);
  return html`
    <div class="column" role="group" aria-label=${printable(title)}>
      <header><b>${title}</b> <${Pill} word=${trial.status} /></header>
      <div class="stack">
        <${TrialVerdict} column=${{ ...column, title: "" }} />
        <${TrialCaveats} trial=${trial} />
      </div>
      <div><${Judgement} trial=${trial} choice=${choice} /></div>
      <${Markings.Provider} value=${choice.markings}>
        ${keys.map((key) => html`<div key=${key}>${pieces.get(key)}</div>`)}
      <//>
    </div>`;
}

/** @param {{columns: TrialColumn[]}} props */
function SideBySide({ columns }) {
  const [isWhole, setWhole] = useState(false);
  const piecesByColumn = columns.map(({ trial, ending }) => piecesOf(trial, ending));
  const allKeys = [...new Set(piecesByColumn.flatMap((pieces) => [...pieces.keys()]))];
  allKeys.sort((left, right) => left.localeCompare(right, "en", { numeric: true }));
  // A quote may point at any row.
  const hasQuotes = columns.some(({ trial }) => trial.evaluation);
  const keys = isWhole || hasQuotes ? allKeys : allKeys.slice(0, ROWS_PER_PAGE);
  const hiddenCount = allKeys.length - keys.length;

  /** @param {TrialColumn} column @param {number} index */
  const showColumn = (column, index) =>
    html`<${AlignedTrial} key=${column.title} column=${column} pieces=${piecesByColumn[index]} keys=${keys} />`;
  const rowsAboveTranscript = 3;
  const style = { gridTemplateRows: `repeat(${rowsAboveTranscript + keys.length}, auto)` };
  return html`
    <div class="table side-by-side" tabindex="0" role="region" aria-label="Trials side by side">
      <div class="aligned" style=${style}>${columns.map(showColumn)}</div>
    </div>
    ${hiddenCount > 0 && html`
      <button class="more" onClick=${() => setWhole(true)}>Show the other ${counted(hiddenCount, "row")}</button>`}`;
}
