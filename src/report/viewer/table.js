// Tables. In a narrow window each row of a `stacking` table becomes a card, whose cells show their `data-label`.

const MAX_TABLE_ROWS = 500;

/** @param {{head: string[], cells: string[]}} props */
function TableRow({ head, cells }) {
  /** @param {string} text @param {number} column */
  const showCell = (text, column) => {
    const content = column === 0 && head[0] === "Change" ? html`<${Pill} word=${text} />` : withCodeSpans(text);
    return html`<td data-label=${head[column]}><span>${text && content}</span></td>`;
  };
  return html`<tr>${cells.map(showCell)}</tr>`;
}

/** @param {{sheet: Sheet, title?: string}} props */
function Table({ sheet, title }) {
  if (!sheet.rows.length) return null;
  const shownRows = sheet.rows.slice(0, MAX_TABLE_ROWS);
  const hiddenCount = sheet.rows.length - shownRows.length;
  const table = html`
    <div class="table stacking">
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
  const head = ["Role", "Requests", "Tokens in", "Cached", "Tokens out", "Time", "Cost"];
  const rows = Object.entries(usage).map(([role, used]) => [
    role === "user" ? "simulated user" : role,
    `${used.requests}`,
    formatCount(used.input_tokens),
    typeof used.cached_share === "number" ? formatPercent(used.cached_share) : "–",
    formatCount(used.output_tokens),
    formatSeconds(used.seconds),
    formatDollars(used.cost_usd),
  ]);
  return html`<${Table} title="Tokens and cost" sheet=${{ head, rows }} />`;
}
