// One case over all stored runs: its verdicts, when it began to fail, and what changed then.

/** @param {HistoryEntry} entry */
function entryHref(entry) {
  return href({ run: entry.run, case: entry.name });
}

/** @param {{entry: HistoryEntry}} props */
function EntryLink({ entry }) {
  return html`<a href=${entryHref(entry)}>${formatDate(entry.timestamp)}</a>`;
}

/** @param {{changes: Changes["found"]}} props */
function ChangeList({ changes }) {
  /** @param {Changes["found"][number]} change */
  const showChange = (change) => html`
    <dt>${change.area}</dt>
    <dd>${withCodeSpans(change.text)}</dd>`;
  return html`<dl class="changes">${changes.map(showChange)}</dl>`;
}

/** @param {{changes: Changes, texts: Reworded[], mayBeChance: boolean}} props */
function WhatChanged({ changes, texts, mayBeChance }) {
  const nothing = changes.unknown.length
    ? "Nothing that can be compared changed."
    : "Nothing changed in the suite, the models, the prompts or the tools.";
  return html`
    ${changes.found.length
      ? html`<${ChangeList} changes=${changes.found} />`
      : html`<p>${nothing} Look at the server's own code and data, which mcp-t does not see.</p>`}
    <${Rewordings} texts=${texts} />
    ${changes.unknown.map((unknown) => html`<p class="faint">${unknown}</p>`)}
    ${mayBeChance && html`<p class="faint">A live model took part, so it may be chance. More trials would tell.</p>`}`;
}

/** @param {{history: CaseHistory}} props */
function Onset({ history: { onset, entries } }) {
  if (!onset) {
    const passes = entries.filter((entry) => entry.status === "passed").length;
    if (!passes) return html`<p class="note doubt"><b>It has no verdict in any run.</b></p>`;
    return html`<p class="note good"><b>It has never failed.</b> It passed in ${passes} of ${counted(entries.length, "run")}.</p>`;
  }
  const [first, lastPass, recovery] = [onset.first_failure, onset.last_pass, onset.recovery].map((id) =>
    entries.find((entry) => entry.run === id),
  );
  const since = html`<${EntryLink} entry=${first} />`;
  const series = `failed in ${counted(onset.failures, "run")}`;
  let headline = html`<b>It began to fail on ${since}</b>, and has ${series}.`;
  if (!lastPass) headline = html`<b>It has never passed.</b> It has ${series}, since ${since}.`;
  if (recovery) headline = html`<b>It passes since <${EntryLink} entry=${recovery} /></b>. It had ${series}, from ${since}.`;
  return html`
    <div class="note verdict ${recovery ? "good" : "bad"}">
      <p>${headline}</p>
      <p class="faint">${withCodeSpans(first?.reason ?? "")}</p>
    </div>
    ${lastPass && onset.changes && html`
      <${Section} title="What changed when it began to fail">
        <div class="card onset">
          <${WhatChanged} changes=${onset.changes} texts=${onset.texts} mayBeChance=${onset.may_be_chance} />
          <p>
            It had last passed on <${EntryLink} entry=${lastPass} />.${" "}
            <a href=${href({ view: "compare", before: lastPass.run, after: first?.run, case: first?.name })}>
              Compare the two transcripts
            </a>
          </p>
        </div>
      <//>`}`;
}

/** @param {{entry: HistoryEntry, showsServers: boolean}} props */
function HistoryRow({ entry, showsServers }) {
  const facts = [
    showsServers && entry.servers,
    entry.model,
    entry.planned > 1 && `${entry.trials.passed} of ${entry.planned} trials passed`,
    entry.discarded && `${counted(entry.discarded, "attempt")} discarded`,
    entry.replayed && "replayed",
    entry.judged_again && "judged again",
  ];
  return html`
    <li>
      <a href=${entryHref(entry)}>
        <${Pill} word=${entry.status} />
        ${entry.stale && html`<${Pill} word="stale" />`}
        <span class="grow">${withCodeSpans(entry.reason)} <span class="faint">${joinFacts(facts)}</span></span>
        <time>${formatDate(entry.timestamp)}</time>
      </a>
      ${!!entry.changes?.found.length && html`<${ChangeList} changes=${entry.changes.found} />`}
    </li>`;
}

/** @param {{place: Place}} props */
function CaseHistoryView({ place }) {
  const { run = "", case: name, servers } = place;
  /** @returns {Promise<CaseHistory>} */
  const load = () => api(`runs/${encodeURIComponent(run)}/history`, { name, on_any_server: !!servers });
  const { value: history, error } = useLoaded(load, [run, name, servers]);
  if (!history) return html`<main class="page"><${Waiting} error=${error} /></main>`;

  /** @param {HistoryEntry} entry */
  const showMark = (entry) =>
    html`<a href=${entryHref(entry)} title=${formatDate(entry.timestamp)}><${Mark} status=${entry.status} /></a>`;
  /** @param {HistoryEntry} entry */
  const showRow = (entry) => html`<${HistoryRow} entry=${entry} showsServers=${!!servers} />`;
  return html`
    <main class="page">
      <p><a href=${href({ run, case: name })}>← Back to the run</a></p>
      <div class="buttons">
        <h1 class="grow">History of ${name}</h1>
        ${history.on_other_servers > 0 && html`
          <select aria-label="Servers" value=${servers ?? ""} onChange=${keepInPlace("servers")}>
            <option value="">On ${history.servers}</option>
            <option value="all">On all servers</option>
          </select>`}
      </div>
      <p class="faint">${joinFacts([history.suite_id, !servers && history.servers, counted(history.entries.length, "run")])}</p>
      <nav class="strip" aria-label="Verdicts, the oldest first">${history.entries.map(showMark)}</nav>
      ${history.gaps.map((gap) => html`<${Warning}>${gap}<//>`)}
      <${Onset} history=${history} />
      <${Section} title="Each run, with what changed since the one below it">
        <ul class="card verdicts"><${Paged} items=${history.entries.toReversed()} step=${50} show=${showRow} /></ul>
      <//>
    </main>`;
}
