// Starting a run, following it and stopping it.

/** @param {{label: string, name: string, choices: string[], none?: string}} props */
const Choice = ({ label, name, choices, none }) => html`<label>${label}<select name=${name}>${none && html`<option value="">${none}</option>`}${choices.map((id) => html`<option value=${id}>${id}</option>`)}</select></label>`;

/** @param {SubmitEvent} event */
function submitted(event) {
  event.preventDefault();
  return new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
}

/** @param {{lines: string[]}} props */
function Log({ lines }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => box.current?.scrollTo(0, box.current.scrollHeight), [lines.join()]);
  return html`<pre class="log" ref=${box} role="log">${lines.join("\n")}</pre>`;
}

function StartView() {
  const { value: project, error } = useLoaded(() => /** @type {Promise<Project>} */ (api("project")), []);
  const [attempt, setAttempt] = useState({ error: "" });
  const { value: launched } = useLoaded(() => /** @type {Promise<Launched>} */ (api("launch")), [attempt], (now) => now.running);
  const act = (/** @type {string} */ path, /** @type {object} */ body) => api(path, body).then(() => setAttempt({ error: "" }), (refusal) => setAttempt({ error: refusal.message }));
  const start = (/** @type {SubmitEvent} */ event) => {
    const form = submitted(event);
    act("launch", { suite: form.get("suite"), server: form.get("server") || null, trials: Number(form.get("trials")) || null });
  };
  if (!project) return html`<${Waiting} error=${error} />`;
  const state = launched?.running ? "running" : ({ 0: "passed", 1: "failed", 130: "interrupted" }[launched?.exit_code ?? 2] ?? "error");
  return html`<main class="page"><h1>Start a run</h1>
    <form class="card inline" onSubmit=${start}><${Choice} label="Suite" name="suite" choices=${project.suites} /><${Choice} label="Server" name="server" choices=${project.servers} none="the suite's own" />
      <label>Trials<input name="trials" type="number" min="1" max="1000" placeholder="as written" /></label>
      <button class="primary" disabled=${launched?.running}>Start</button><button type="button" disabled=${!launched?.running} onClick=${() => act("stop", {})}>Stop</button></form>
    ${attempt.error && html`<${Waiting} error=${attempt.error} />`}
    ${!!launched?.log.length && html`<p class="buttons"><${Pill} word=${state} />${launched?.id && html`<a href=${href({ run: launched.id })}>${launched.running ? "Follow its results" : "See its results"}</a>`}</p><${Log} lines=${launched?.log} />`}</main>`;
}
