// A run against an earlier one, and one wording against another.

/** @param {{reworded: Reworded}} props */
function Rewording({ reworded: { place, pieces } }) {
  /** @param {string} change */
  const showText = (change) => {
    const shown = pieces.filter((piece) => piece.change === "kept" || piece.change === change);
    if (!shown.length) return html`<i class="faint">No text.</i>`;
    return shown.map((piece) => {
      if (piece.change === "kept") return piece.text;
      return change === "added" ? html`<ins class="good">${piece.text}</ins>` : html`<del class="bad">${piece.text}</del>`;
    });
  };
  return html`
    <div class="card rewording">
      <b>${withCodeSpans(capitalized(place))}</b>
      <h5>Before</h5>
      <p class="prose">${showText("removed")}</p>
      <h5>After</h5>
      <p class="prose">${showText("added")}</p>
    </div>`;
}

/** @param {{texts: Reworded[]}} props */
function Rewordings({ texts }) {
  /** @param {Reworded} reworded */
  const showText = (reworded) => html`<${Rewording} reworded=${reworded} />`;
  return html`<${Paged} items=${texts} step=${20} show=${showText} />`;
}

/** @param {{compared: Compared}} props */
function ComparisonView({ compared }) {
  return html`
    <${Section} title=${compared.title}>
      <p class="note ${compared.regressions ? "bad" : ""}"><b>${compared.outcome}</b></p>
      <${Table} sheet=${compared.cases} />
      <${Table} sheet=${compared.tools} />
      <${Rewordings} texts=${compared.texts} />
      <${Table} sheet=${compared.setup} />
      ${compared.warnings.map((warning) => html`<${Warning}>${warning}<//>`)}
    <//>`;
}

/** @param {{compared: ComparedWordings}} props */
function WordingsView({ compared }) {
  return html`
    <${Section} title="Wording: ${compared.title}">
      <p class="note ${toneOf(compared.verdict) || "doubt"}"><b>${capitalized(compared.outcome)}</b></p>
      <${Rewordings} texts=${compared.texts} />
      <${Table} sheet=${compared.figures} />
      <${Table} sheet=${compared.moved} />
    <//>`;
}
