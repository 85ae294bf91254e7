// Starting a run, following it and stopping it.

/** @returns {Promise<Project>} */
function loadProject() {
  return api("project");
}

/** @returns {Promise<Launched>} */
function loadLaunched() {
  return api("launch");
}

const STOPPING_NOTICE = "Stopping: teardown runs first, and the finished trials are kept.";

/** Follows the run that this page started last. `request` starts or stops one. */
function useLaunch() {
  const { value: launched, error, reload } = useLoaded(loadLaunched, [], (latest) => latest.running);
  const [refusal, setRefusal] = useState("");
  /** @param {"launch" | "stop"} path @param {object} body */
  const request = async (path, body) => {
    try {
      await api(path, body);
      setRefusal("");
    } catch (refused) {
      setRefusal(/** @type {Error} */ (refused).message);
    }
    reload();
  };
  return { launched, error, refusal, request };
}

/** @param {{launch: ReturnType<typeof useLaunch>}} props */
function StopButton({ launch: { launched, request } }) {
  return html`
    <button type="button" disabled=${!launched?.running || launched.stopping} onClick=${() => request("stop", {})}>
      ${launched?.stopping ? "Stopping…" : "Stop"}
    </button>`;
}

/** @param {{label: string, value: string, choices: string[], emptyChoice?: string, choose: (value: string) => void}} props */
function Choice({ label, value, choices, emptyChoice, choose }) {
  return html`
    <label>
      ${label}
      <select value=${value} onChange=${(/** @type {Event} */ event) => choose(fieldValue(event))}>
        ${emptyChoice && html`<option value="">${emptyChoice}</option>`}
        <${Options} values=${choices} />
      </select>
    </label>`;
}

/**
 * Follows its last line, unless the reader has scrolled up.
 * @param {{lines: string[]}} props
 */
function Log({ lines }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const isAtEnd = useRef(true);
  const text = lines.join("\n");
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  const notePosition = () => {
    const { scrollTop, clientHeight, scrollHeight } = /** @type {HTMLElement} */ (box.current);
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < 20;
  };
  return html`<pre class="log" ref=${box} role="log" tabindex="0" onScroll=${notePosition}>${text}</pre>`;
}

/** @param {{launched: Launched}} props */
function LaunchProgress({ launched }) {
  const state = launched.running ? "running" : wordForExit(launched.exit_code ?? 2);
  const linkText = launched.running ? "Follow its results" : "See its results";
  return html`
    <p class="buttons">
      <${Pill} word=${launched.stopping ? "stopping" : state} />
      ${launched.stopping && html`<span role="status">${STOPPING_NOTICE}</span>`}
      ${launched.id && html`<a href=${href({ run: launched.id })}>${linkText}</a>`}
    </p>
    ${launched.log.length > 0 && html`<${Log} lines=${launched.log} />`}`;
}

function StartView() {
  const { value: project, error } = useLoaded(loadProject, []);
  const launch = useLaunch();
  const [form, setForm] = useKept(["start"], { suite: "", server: "", trials: "" });
  if (!project) return html`<main class="page"><${Waiting} error=${error} /></main>`;

  const { launched } = launch;
  const suite = form.suite || project.suites[0];
  /** @param {SubmitEvent} event */
  const start = (event) => {
    event.preventDefault();
    launch.request("launch", { suite, server: form.server || null, trials: Number(form.trials) || null });
  };
  /** @param {keyof typeof form} key @returns {(value: string) => void} */
  const setter = (key) => (value) => setForm({ ...form, [key]: value });
  return html`
    <${Outdated} error=${launch.error} />
    <main class="page">
      <h1>Start a run</h1>
      <form class="card inline" onSubmit=${start}>
        <${Choice} label="Suite" value=${suite} choices=${project.suites} choose=${setter("suite")} />
        <${Choice}
          label="Server"
          value=${form.server}
          choices=${project.servers}
          emptyChoice="the suite's own"
          choose=${setter("server")}
        />
        <label>
          Trials
          <input
            type="number"
            min="1"
            max="1000"
            placeholder="as written"
            value=${form.trials}
            onInput=${(/** @type {Event} */ event) => setter("trials")(fieldValue(event))}
          />
        </label>
        <button class="primary" disabled=${launched?.running}>Start</button>
        <${StopButton} launch=${launch} />
      </form>
      ${launch.refusal && html`<${Waiting} error=${launch.refusal} />`}
      ${launched && (launched.running || launched.log.length > 0) && html`<${LaunchProgress} launched=${launched} />`}
    </main>`;
}
