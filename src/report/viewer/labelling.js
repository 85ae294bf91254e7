// The reader's own verdict on a trial.

/**
 * @param {object} props
 * @param {string} props.path The label's place in the API.
 * @param {{name: string, trial: number}} props.subject
 */
function Labelling({ path, subject }) {
  /** @returns {Promise<Label | null>} */
  const load = () => api(path, subject);
  const { value: label, error: loadError, reload } = useLoaded(load, [path, subject.name, subject.trial]);
  const [draft, setDraft] = useKept([path, subject], /** @type {string | undefined} */ (undefined));
  const [refusal, setRefusal] = useState("");
  if (label === undefined) return loadError && html`<${Waiting} error=${loadError} />`;

  /** @param {string} action @param {object} fields */
  const change = async (action, fields) => {
    try {
      await api(`${path}/${action}`, { ...subject, ...fields });
      setRefusal("");
    } catch (error) {
      setRefusal(/** @type {Error} */ (error).message);
    }
    reload();
  };
  /** @param {Verdict} verdict */
  const save = (verdict) => change("save", { verdict, note: draft });
  const note = draft ?? label?.note ?? "";
  const remove = () => {
    // The note stays in its field, so that a slip of the hand can be undone.
    setDraft(note);
    change("remove", {});
  };
  /** @param {Verdict} verdict */
  const showButton = (verdict) =>
    html`<button aria-pressed=${label?.verdict === verdict} onClick=${() => save(verdict)}>Label ${verdict}</button>`;
  const hasUnsavedNote = label && note.trim() !== (label.note ?? "").trim();
  const prompt = label ? "Saved." : "Does it meet the criteria?";
  return html`
    <${Section} title="Your verdict">
      <div class="buttons">
        ${showButton("pass")}${showButton("fail")}
        ${label && html`<button onClick=${remove}>Remove</button>`}
      </div>
      <textarea
        class="remark"
        aria-label="Note"
        placeholder="Why (optional)"
        rows="2"
        value=${note}
        onInput=${(/** @type {Event} */ event) => setDraft(fieldValue(event))}
      />
      ${hasUnsavedNote
        ? html`<div><button onClick=${() => save(label.verdict)}>Save note</button></div>`
        : html`<p class="faint">${prompt} <code>mcp-t calibrate</code> measures a judge against your labels.</p>`}
      ${(refusal || loadError) && html`<${Waiting} error=${refusal || loadError} />`}
    <//>`;
}
