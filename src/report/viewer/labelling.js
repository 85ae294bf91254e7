// The reader's own verdict on a trial.

/** @param {{given?: Verdict | null, saveLabel: (verdict: Verdict) => Promise<unknown>}} props */
function Labelling({ given, saveLabel }) {
  const [state, setState] = useState({ verdict: given, error: "" });
  /** @param {Verdict} verdict */
  const save = (verdict) =>
    saveLabel(verdict).then(
      () => setState({ verdict, error: "" }),
      (error) => setState({ ...state, error: error.message }),
    );
  /** @param {Verdict} verdict */
  const showButton = (verdict) =>
    html`<button aria-pressed=${state.verdict === verdict} onClick=${() => save(verdict)}>Label ${verdict}</button>`;
  const prompt = state.verdict ? "Saved." : "Does it meet the criteria?";
  const hint = html`${prompt} <code>mcp-t calibrate</code> measures a judge against your labels.`;
  return html`
    <${Section} title="Your verdict">
      <div class="buttons">${showButton("pass")}${showButton("fail")}</div>
      <p class="faint">${state.error || hint}</p>
    <//>`;
}
