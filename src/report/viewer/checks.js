// What compliance and security cases found.

/** @param {{frames: Frame[]}} props */
const Frames = ({ frames }) => frames.filter((frame) => frame.text).map((frame) => html`<h5>${frame.direction === "sent" ? "Sent" : "Received"}</h5><pre>${frame.text}</pre>`);

/** @param {{rule: Rule, open?: boolean}} props */
function RuleView({ rule, open }) {
  const summary = html`<${Mark} status=${rule.status} /><b>${rule.id}</b><span class="grow">${rule.title}</span><time>${rule.level} ${rule.protocol_version}</time>`;
  const link = rule.spec.startsWith("https://") && html`<a href=${rule.spec} target="_blank" rel="noopener noreferrer">Read the rule</a>`;
  return html`<${Fold} class="call" summary=${summary} open=${open}>${() => html`<p>${rule.message}</p>${rule.waiver && html`<p class="note">Waived: ${rule.waiver}</p>`}
    <${Frames} frames=${rule.frames} /><p><b>Fix:</b> ${rule.fix} ${link}</p>`}<//>`;
}

/** @param {{finding: Finding}} props */
function FindingView({ finding }) {
  const { request, reply, evidence } = finding.proof;
  const summary = html`<${Pill} word=${finding.severity} /><b>${finding.id}</b><span class="grow">${finding.title}${finding.tool && html` in <code>${finding.tool}</code>`}</span><time>${finding.confidence}, ${finding.cwe}</time>`;
  return html`<${Fold} class="call" summary=${summary} open=${finding.status === "failed"}>${() => html`<p>${finding.message}</p>
    ${finding.waiver && html`<p class="note">Waived: ${finding.waiver}</p>`}<h5>Proof</h5><pre class="bad">${evidence}</pre>
    <${Frames} frames=${[{ direction: "sent", text: request }, { direction: "received", text: reply }]} /><p><b>Fix:</b> ${finding.fix}</p><${Command} command=${finding.reproduce} />`}<//>`;
}

/** A row for each check, with its status in each revision. @param {{entry: Entry}} props */
function CheckTable({ entry }) {
  const revisions = entry.revisions?.map((revision) => revision.protocol_version) ?? [undefined];
  const row = (/** @type {Rule[]} */ same) => {
    const cell = (/** @type {Rule | undefined} */ rule) => html`<td title=${printable(rule?.message ?? "")}>${rule && html`<${Pill} word=${rule.status} />`}</td>`;
    return html`<tr><td class="nowrap"><b>${same[0].id}</b></td><td>${same[0].title}${same.every((rule) => rule.status === "skipped") && html`<div class="faint">${same.at(-1)?.message}</div>`}</td><td>${same[0].level}</td>
      ${revisions.map((revision) => cell(same.find((rule) => !revision || rule.protocol_version === revision)))}</tr>`;
  };
  const rows = [...Map.groupBy(entry.checks ?? [], (rule) => rule.id).values()];
  return html`<div class="table"><table><thead><tr><th>Check</th><th>What it checks</th><th>Level</th>${revisions.map((revision) => html`<th class="nowrap">${revision ?? "Status"}</th>`)}</tr></thead><tbody>${rows.map(row)}</tbody></table></div>`;
}

/** @param {{entry: Entry}} props */
function Probed({ entry }) {
  const ranks = ["failed", "error", "warning", "waived"];
  const noted = (/** @type {Rule[]} */ rules) => rules.filter((rule) => ranks.includes(rule.status)).sort((a, b) => ranks.indexOf(a.status) - ranks.indexOf(b.status));
  const broken = noted(entry.checks ?? []).filter((rule) => !entry.findings || rule.status === "error");
  const foremost = [...Map.groupBy(broken, (rule) => rule.id).values()].slice(0, 3).map(([first]) => first);
  const unportable = noted(entry.portability ?? []);
  const unprobed = (entry.unprobed ?? []).map(({ tool, reason, remedy }) => [tool, reason, remedy]);
  return html`${!!entry.findings?.length && html`<${Section} title="Findings">${entry.findings?.map((finding) => html`<${FindingView} finding=${finding} />`)}<//>`}
    ${broken.length > 0 && html`<${Section} title="Checks that did not pass">${broken.map((rule) => html`<${RuleView} rule=${rule} open=${rule.status === "failed" && foremost.includes(rule)} />`)}<//>`}
    ${unportable.length > 0 && html`<${Section} title="Portability">${unportable.map((rule) => html`<${RuleView} rule=${rule} />`)}<//>`}
    <${Table} title="Tools that were left alone" sheet=${{ head: ["Tool", "Why", "To include it"], rows: unprobed }} />
    <${Section} title=${entry.revisions ? "All checks, by revision" : "All checks"}><${CheckTable} entry=${entry} /><//>`;
}
