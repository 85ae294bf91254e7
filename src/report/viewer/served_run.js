// One stored run, as `mcp-t ui` serves it.

/** @param {string} id @returns {Promise<Source>} */
async function loadRun(id) {
  const path = `runs/${encodeURIComponent(id)}`;
  return {
    ...(await api(path)),
    detail: (row) => api(`${path}/case`, { name: row.name }),
    text: (row) => [row.name, row.detail, row.cause, ...row.tags].join("\n").toLowerCase(),
    caseExtras(row) {
      const history = href({ view: "history", run: id, case: row.name });
      return html`<p><a href=${history}>History of this case</a></p>`;
    },
    trialExtras(row, detail, index) {
      const trial = detail.entry.trials[index];
      const subject = { name: row.name, trial: trial.number ?? 1 };
      const isJudged = trial.success_criteria && trial.turns;
      return isJudged && html`<${Labelling} path="${path}/label" subject=${subject} />`;
    },
  };
}

/** @param {{place: Place}} props */
function ServedRun({ place }) {
  const { value: source, error } = useLoaded(
    () => loadRun(place.run ?? ""),
    [place.run],
    (run) => run.head.live,
  );
  const launch = useLaunch();
  if (!source) return html`<main class="page"><${Waiting} error=${error} /></main>`;

  const canStop = source.head.live && launch.launched?.id === place.run;
  const stopButton = canStop && html`<${StopButton} launch=${launch} />`;
  return html`
    <${Outdated} error=${error} />
    ${canStop && launch.launched?.stopping && html`<p class="banner" role="status">${STOPPING_NOTICE}</p>`}
    ${launch.refusal && html`<${Waiting} error=${launch.refusal} />`}
    <${RunView} source=${source} place=${place} actions=${stopButton} />`;
}
