// What compliance and security cases found.

const NOTABLE_STATUSES = ["failed", "error", "warning", "waived"];
const MAX_UNFOLDED_RULES = 3;

/** @param {{frames: Frame[]}} props */
function Frames({ frames }) {
  /** @param {Frame} frame */
  const showFrame = (frame) => html`
    <h5>${frame.direction === "sent" ? "Sent" : "Received"}</h5>
    <pre>${frame.text}</pre>`;
  return frames.filter((frame) => frame.text).map(showFrame);
}

/** @param {{rule: Rule, open?: boolean}} props */
function RuleView({ rule, open }) {
  const summary = html`
    <${Mark} status=${rule.status} />
    <b>${rule.id}</b>
    <span class="grow">${rule.title}</span>
    <time>${rule.level} ${rule.protocol_version}</time>`;
  const specLink =
    rule.spec.startsWith("https://") &&
    html`<a href=${rule.spec} target="_blank" rel="noopener noreferrer">Read the rule</a>`;
  const showContent = () => html`
    <p>${rule.message}</p>
    ${rule.waiver && html`<p class="note">Waived: ${rule.waiver}</p>`}
    <${Frames} frames=${rule.frames} />
    <p><b>Fix:</b> ${rule.fix} ${specLink}</p>`;
  return html`<${Fold} class="call" summary=${summary} open=${open}>${showContent}<//>`;
}

/** @param {{finding: Finding}} props */
function FindingView({ finding }) {
  const { request, reply, evidence } = finding.proof;
  const frames = [
    { direction: "sent", text: request },
    { direction: "received", text: reply },
  ];
  const summary = html`
    <${Pill} word=${finding.severity} />
    <b>${finding.id}</b>
    <span class="grow">${finding.title}${finding.tool && html` in <code>${finding.tool}</code>`}</span>
    <time>${finding.confidence}, ${finding.cwe}</time>`;
  const showContent = () => html`
    <p>${finding.message}</p>
    ${finding.waiver && html`<p class="note">Waived: ${finding.waiver}</p>`}
    <h5>Proof</h5>
    <pre class="bad">${evidence}</pre>
    <${Frames} frames=${frames} />
    <p><b>Fix:</b> ${finding.fix}</p>
    <${Command} command=${finding.reproduce} />`;
  return html`<${Fold} class="call" summary=${summary} open=${finding.status === "failed"}>${showContent}<//>`;
}

/**
 * A group for each check, which holds its outcome in each revision.
 * @param {Rule[]} rules
 */
function groupedById(rules) {
  return [...Map.groupBy(rules, (rule) => rule.id).values()];
}

/** @param {{outcomes: Rule[], revisions: (string | undefined)[]}} props */
function CheckRow({ outcomes, revisions }) {
  const { id, title, level } = outcomes[0];
  const isAlwaysSkipped = outcomes.every((rule) => rule.status === "skipped");
  /** @param {string | undefined} revision */
  const showStatus = (revision) => {
    const rule = outcomes.find((outcome) => !revision || outcome.protocol_version === revision);
    return html`<td title=${printable(rule?.message ?? "")}>${rule && html`<${Pill} word=${rule.status} />`}</td>`;
  };
  return html`
    <tr>
      <td class="nowrap"><b>${id}</b></td>
      <td>
        ${title}
        ${isAlwaysSkipped && html`<div class="faint">${outcomes.at(-1)?.message}</div>`}
      </td>
      <td>${level}</td>
      ${revisions.map(showStatus)}
    </tr>`;
}

/**
 * A row for each check, with its status in each revision. Without revisions there is one column of statuses.
 * @param {{result: CaseResult}} props
 */
function CheckTable({ result }) {
  const revisions = result.revisions?.map((revision) => revision.protocol_version) ?? [undefined];
  const checks = groupedById(result.checks ?? []);
  return html`
    <div class="table">
      <table>
        <thead>
          <tr>
            <th>Check</th>
            <th>What it checks</th>
            <th>Level</th>
            ${revisions.map((revision) => html`<th class="nowrap">${revision ?? "Status"}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${checks.map((outcomes) => html`<${CheckRow} outcomes=${outcomes} revisions=${revisions} />`)}
        </tbody>
      </table>
    </div>`;
}

/**
 * The rules that neither passed nor were skipped, worst first.
 * @param {Rule[]} rules
 */
function notableRules(rules) {
  /** @param {Rule} rule */
  const rank = (rule) => NOTABLE_STATUSES.indexOf(rule.status);
  return rules.filter((rule) => rank(rule) >= 0).sort((left, right) => rank(left) - rank(right));
}

/** @param {{result: CaseResult}} props */
function BrokenRules({ result }) {
  // Where there are findings, they already tell what failed.
  const broken = notableRules(result.checks ?? []).filter((rule) => !result.findings || rule.status === "error");
  if (!broken.length) return null;

  const foremost = groupedById(broken)
    .slice(0, MAX_UNFOLDED_RULES)
    .map((outcomes) => outcomes[0]);
  /** @param {Rule} rule */
  const showRule = (rule) => {
    const isUnfolded = rule.status === "failed" && foremost.includes(rule);
    return html`<${RuleView} rule=${rule} open=${isUnfolded} />`;
  };
  return html`<${Section} title="Checks that did not pass">${broken.map(showRule)}<//>`;
}

/** @param {{result: CaseResult}} props */
function ProbeResults({ result }) {
  const findings = result.findings ?? [];
  const unportable = notableRules(result.portability ?? []);
  const unprobed = {
    head: ["Tool", "Why", "To include it"],
    rows: (result.unprobed ?? []).map(({ tool, reason, remedy }) => [tool, reason, remedy]),
  };
  return html`
    ${findings.length > 0 && html`
      <${Section} title="Findings">
        ${findings.map((finding) => html`<${FindingView} finding=${finding} />`)}
      <//>`}
    <${BrokenRules} result=${result} />
    ${unportable.length > 0 && html`
      <${Section} title="Portability">
        ${unportable.map((rule) => html`<${RuleView} rule=${rule} />`)}
      <//>`}
    <${Table} title="Tools that were left alone" sheet=${unprobed} />
    <${Section} title=${result.revisions ? "All checks, by revision" : "All checks"}>
      <${CheckTable} result=${result} />
    <//>`;
}
