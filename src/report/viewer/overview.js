// What a run found: its failures and findings first, then its figures.

const CARDS_PER_PAGE = 20;

/** @param {{row: Row, place: Place}} props */
function FailureCard({ row, place }) {
  const tally = row.trials && html`<span class="faint">${describeTrials(row.trials)}</span>`;
  return html`
    <a class="setback ${row.forgiven ? "" : toneOf(row.status)}" href=${caseHref(place, row)}>
      <span><b>${row.name}</b> <${Pill} word=${row.status} /><${Qualifiers} row=${row} /> ${tally}</span>
      ${row.cause && html`<span>${withCodeSpans(capitalized(row.cause))}</span>`}
      <span class="faint">${withCodeSpans(row.detail)}</span>
    </a>`;
}

/** @param {{title: string, rows: Row[], place: Place}} props */
function FailureCards({ title, rows, place }) {
  if (!rows.length) return null;
  /** @param {Row} row */
  const showCard = (row) => html`<${FailureCard} row=${row} place=${place} />`;
  return html`<${Section} title=${title}><${Paged} items=${rows} step=${CARDS_PER_PAGE} show=${showCard} /><//>`;
}

/** @param {{row: Row, breach: Breach, place: Place}} props */
function BreachCard({ row, breach, place }) {
  const link = href({ ...place, case: row.name, check: breachId(breach) });
  return html`
    <a class="setback breach ${toneOf(breach.status)}" href=${link}>
      <span>
        <b>${breach.id} ${withCodeSpans(breach.title)}</b>${breach.tool && html` in <code class="name">${breach.tool}</code>`}
        ${" "}<${Pill} word=${breach.status} /> <span class="faint">${joinFacts([breach.level, row.name])}</span>
      </span>
      <span>${withCodeSpans(breach.message)}</span>
      <span class="faint">Fix: ${withCodeSpans(breach.fix)}</span>
    </a>`;
}

/**
 * The security findings and broken rules of all cases, also of those that passed.
 * @param {{rows: Row[], place: Place}} props
 */
function BreachCards({ rows, place }) {
  const found = rows.flatMap((row) => (row.breaches ?? []).map((breach) => ({ row, breach })));
  if (!found.length) return null;
  /** @param {{breach: Breach}} item */
  const rank = ({ breach }) => NOTABLE_STATUSES.indexOf(breach.status);
  found.sort((left, right) => rank(left) - rank(right));
  /** @param {{row: Row, breach: Breach}} item */
  const showCard = (item) => html`<${BreachCard} ...${item} place=${place} />`;
  return html`
    <${Section} title="Findings and broken rules">
      <${Paged} items=${found} step=${CARDS_PER_PAGE} show=${showCard} />
    <//>`;
}

/** @param {{agent: string, row?: Row, place: Place}} props */
function MatrixCell({ agent, row, place }) {
  return html`
    <td data-label=${printable(agent)}>
      ${row ? html`
        <a href=${caseHref(place, row)}>
          <${Mark} status=${row.status} />
          <b>${row.status === "running" ? row.status : row.cell?.verdict}</b>
          <span class="faint">${row.cell?.effort}</span>
        </a>` : "–"}
    </td>`;
}

/**
 * Case by agent. A search or a filter keeps each case that some agent's result matches.
 * @param {{source: Source, rows: Row[], place: Place}} props
 */
function AgentMatrix({ source, rows, place }) {
  const agents = source.head.matrix_agents;
  const matching = new Set(rows.map((row) => row.cell?.case));
  const played = source.rows.filter((row) => agents.includes(row.model ?? "") && matching.has(row.cell?.case));
  const cases = [...Map.groupBy(played, (row) => row.cell?.case)];
  if (!cases.length) return null;
  /** @param {[string, Row[]]} entry */
  const showCase = ([name, results]) => {
    /** @param {string} agent */
    const showCell = (agent) =>
      html`<${MatrixCell} agent=${agent} row=${results.find((row) => row.model === agent)} place=${place} />`;
    return html`<tr><td>${name}</td>${agents.map(showCell)}</tr>`;
  };
  return html`
    <${Section} title=${source.head.wordings.length ? "Case by wording" : "Case by agent"}>
      <div class="table stacking matrix">
        <table>
          <thead>
            <tr><th>Case</th>${agents.map((agent) => html`<th>${agent}</th>`)}</tr>
          </thead>
          <tbody><${Paged} items=${cases} step=${100} show=${showCase} /></tbody>
        </table>
      </div>
    <//>`;
}

/** @param {{source: Source, rows: Row[], place: Place}} props */
function Overview({ source, rows, place }) {
  const { head } = source;
  const failed = rows.filter((row) => row.status === "failed");
  const erred = rows.filter((row) => row.status === "error");
  const isSuccess = !head.live && head.exit_code === 0 && !head.summary.failed && !head.wordings.length;
  return html`
    <article>
      ${!head.live && head.troubles.map((trouble) => html`<${Warning}>${capitalized(trouble)}<//>`)}
      ${isSuccess && html`<p class="note good"><b>${head.outcome}.</b> Open a case to see its evidence.</p>`}
      ${head.wordings.map((compared) => html`<${WordingsView} compared=${compared} />`)}
      <${AgentMatrix} source=${source} rows=${rows} place=${place} />
      <${FailureCards} title="What failed, and why" rows=${failed.filter((row) => !row.forgiven)} place=${place} />
      <${BreachCards} rows=${rows} place=${place} />
      <${FailureCards} title="What has no verdict, and why" rows=${erred} place=${place} />
      <${FailureCards} title="What had failed before" rows=${failed.filter((row) => row.forgiven)} place=${place} />
      ${head.comparison && html`<${ComparisonView} compared=${head.comparison} />`}
      <${Table} title="Agents" sheet=${head.agents} />
      <${Table} title="Tools" sheet=${head.tools} />
      <${UsageTable} usage=${head.summary.usage} />
      <p class="faint keys">
        <kbd>j</kbd> <kbd>k</kbd> next and previous case · <kbd>/</kbd> search · <kbd>Esc</kbd> overview
      </p>
    </article>`;
}
