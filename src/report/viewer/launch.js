// Starting a run, following it and stopping it.

/** @returns {Promise<Project>} */
function loadProject() {
  return api("project");
}

/** @returns {Promise<Launched>} */
function loadLaunched() {
  return api("launch");
}

/**
 * The values of a submitted form, which the browser then does not send itself.
 * @param {SubmitEvent} event
 */
function takeForm(event) {
  event.preventDefault();
  return new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
}

/** @param {{label: string, name: string, choices: string[], emptyChoice?: string}} props */
function Choice({ label, name, choices, emptyChoice }) {
  return html`
    <label>
      ${label}
      <select name=${name}>
        ${emptyChoice && html`<option value="">${emptyChoice}</option>`}
        <${Options} values=${choices} />
      </select>
    </label>`;
}

/**
 * Stays scrolled to its last line.
 * @param {{lines: string[]}} props
 */
function Log({ lines }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => box.current?.scrollTo(0, box.current.scrollHeight), [lines.join()]);
  return html`<pre class="log" ref=${box} role="log">${lines.join("\n")}</pre>`;
}

/** @param {{launched: Launched}} props */
function LaunchProgress({ launched }) {
  const state = launched.running ? "running" : wordForExit(launched.exit_code ?? 2);
  const linkText = launched.running ? "Follow its results" : "See its results";
  return html`
    <p class="buttons">
      <${Pill} word=${state} />
      ${launched.id && html`<a href=${href({ run: launched.id })}>${linkText}</a>`}
    </p>
    <${Log} lines=${launched.log} />`;
}

function StartView() {
  const { value: project, error } = useLoaded(loadProject, []);
  // Each request sets a new object here, which loads the launch again.
  const [lastRequest, setLastRequest] = useState({ error: "" });
  const { value: launched } = useLoaded(loadLaunched, [lastRequest], (latest) => latest.running);
  if (!project) return html`<${Waiting} error=${error} />`;

  /** @param {string} path @param {object} body */
  const request = (path, body) =>
    api(path, body).then(
      () => setLastRequest({ error: "" }),
      (refusal) => setLastRequest({ error: refusal.message }),
    );
  /** @param {SubmitEvent} event */
  const start = (event) => {
    const form = takeForm(event);
    request("launch", {
      suite: form.get("suite"),
      server: form.get("server") || null,
      trials: Number(form.get("trials")) || null,
    });
  };
  const stop = () => request("stop", {});
  return html`
    <main class="page">
      <h1>Start a run</h1>
      <form class="card inline" onSubmit=${start}>
        <${Choice} label="Suite" name="suite" choices=${project.suites} />
        <${Choice} label="Server" name="server" choices=${project.servers} emptyChoice="the suite's own" />
        <label>
          Trials
          <input name="trials" type="number" min="1" max="1000" placeholder="as written" />
        </label>
        <button class="primary" disabled=${launched?.running}>Start</button>
        <button type="button" disabled=${!launched?.running} onClick=${stop}>Stop</button>
      </form>
      ${lastRequest.error && html`<${Waiting} error=${lastRequest.error} />`}
      ${!!launched?.log.length && html`<${LaunchProgress} launched=${launched} />`}
    </main>`;
}
