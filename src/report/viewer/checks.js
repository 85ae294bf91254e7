// What compliance and security cases found.

const NOTABLE_STATUSES = ["failed", "error", "warning", "waived"];
const MAX_UNFOLDED_RULES = 10;
const MAX_UNFOLDED_FINDINGS = 20;

/** @param {{frames: Frame[]}} props */
function Frames({ frames }) {
  /** @param {Frame} frame */
  const showFrame = (frame) => html`
    <span class="faint">${frame.direction === "sent" ? "Sent" : "Received"}</span>
    <pre>${frame.text}</pre>`;
  return frames.filter((frame) => frame.text).map(showFrame);
}

/**
 * Scrolls to its content if the address asks for it.
 * @param {{isAsked?: boolean, children: View}} props
 */
function Linked({ isAsked, children }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    if (isAsked) element.current?.scrollIntoView({ block: "start" });
  }, [isAsked]);
  return html`<div class="linked" ref=${element}>${children}</div>`;
}

/**
 * Why a fault does not fail its case.
 * @param {{status: string, waiver?: string}} props
 */
function Leniency({ status, waiver }) {
  if (waiver) return html`<p class="note">Waived: ${waiver}</p>`;
  return status === "warning" && html`<p class="faint">This is a warning: it does not fail the case.</p>`;
}

/** @param {{rule: Rule, open?: boolean}} props */
function RuleView({ rule, open }) {
  const summary = html`
    <${Mark} status=${rule.status} />
    <b>${rule.id}</b>
    <span class="grow">${withCodeSpans(rule.title)}</span>
    <time>${rule.level} ${rule.protocol_version}</time>`;
  const specLink =
    rule.spec.startsWith("https://") &&
    html`<a href=${rule.spec} target="_blank" rel="noopener noreferrer">Read more</a>`;
  const showContent = () => html`
    <p>${withCodeSpans(rule.message)}</p>
    <${Leniency} status=${rule.status} waiver=${rule.waiver} />
    ${rule.frames.length > 0 && html`<h5>Proof</h5>`}
    <${Frames} frames=${rule.frames} />
    <p><b>Fix:</b> ${withCodeSpans(rule.fix)} ${specLink}</p>`;
  return html`<${Fold} class="call" summary=${summary} open=${open}>${showContent}<//>`;
}

/** @param {{finding: Finding, open: boolean}} props */
function FindingView({ finding, open }) {
  const { request, reply, evidence } = finding.proof;
  const frames = [
    { direction: "sent", text: request },
    { direction: "received", text: reply },
  ];
  const summary = html`
    <${Mark} status=${finding.status} />
    <b>${finding.id}</b>
    <${Pill} word=${finding.severity} />
    <span class="grow">${withCodeSpans(finding.title)}${finding.tool && html` in <code class="name">${finding.tool}</code>`}</span>
    <time>${finding.confidence}, ${finding.cwe}</time>`;
  const showContent = () => html`
    <p>${withCodeSpans(finding.message)}</p>
    <${Leniency} status=${finding.status} waiver=${finding.waiver} />
    <h5>Proof</h5>
    ${evidence && html`<pre class=${toneOf(finding.status)}>${evidence}</pre>`}
    <${Frames} frames=${frames} />
    <p><b>Fix:</b> ${withCodeSpans(finding.fix)}</p>
    <${Command} command=${finding.reproduce} />`;
  return html`<${Fold} class="call" summary=${summary} open=${open}>${showContent}<//>`;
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
    return html`
      <td class=${revision ? "last" : "beside"} data-label=${revision} title=${printable(rule?.message ?? "")}>
        <span>${rule && html`<${Pill} word=${rule.status} />`}</span>
      </td>`;
  };
  return html`
    <tr>
      <td class="nowrap beside"><b>${id}</b></td>
      ${revisions.map(showStatus)}
      <td class="beside faint">${level}</td>
      <td>
        ${withCodeSpans(title)}
        ${isAlwaysSkipped && html`<div class="faint">${withCodeSpans(outcomes.at(-1)?.message ?? "")}</div>`}
      </td>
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
    <div class="table stacking">
      <table>
        <thead>
          <tr>
            <th>Check</th>
            ${revisions.map((revision) => html`<th>${revision ?? "Status"}</th>`)}
            <th>Level</th>
            <th>What it checks</th>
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

/** @param {{result: CaseResult, askedId?: string}} props */
function BrokenRules({ result, askedId }) {
  // A finding already tells of its check. A warning below the case's threshold has none.
  const reported = new Set(result.findings?.map((finding) => finding.id));
  const broken = notableRules(result.checks ?? []).filter((rule) => rule.status === "error" || !reported.has(rule.id));
  if (!broken.length) return null;

  const foremost = groupedById(broken)
    .slice(0, MAX_UNFOLDED_RULES)
    .map((outcomes) => outcomes[0]);
  const asked = broken.find((rule) => rule.id === askedId);
  /** @param {Rule} rule */
  const showRule = (rule) => {
    const isUnfolded = rule === asked || (rule.status !== "waived" && foremost.includes(rule));
    return html`<${Linked} isAsked=${rule === asked}><${RuleView} rule=${rule} open=${isUnfolded} /><//>`;
  };
  return html`<${Section} title="Checks that did not pass">${broken.map(showRule)}<//>`;
}

/** @param {{findings?: Finding[], askedId?: string}} props */
function Findings({ findings = [], askedId }) {
  if (!findings.length) return null;
  const asked = findings.find((finding) => breachId(finding) === askedId);
  /** @param {Finding} finding @param {number} index */
  const showFinding = (finding, index) => {
    const isUnfolded = finding === asked || (finding.status !== "waived" && index < MAX_UNFOLDED_FINDINGS);
    return html`<${Linked} isAsked=${finding === asked}><${FindingView} finding=${finding} open=${isUnfolded} /><//>`;
  };
  return html`<${Section} title="Findings">${findings.map(showFinding)}<//>`;
}

/**
 * What a finding or a broken rule goes by in the address.
 * @param {{id: string, tool?: string | null}} breach
 */
function breachId({ id, tool }) {
  return tool ? `${id} ${tool}` : id;
}

/** @param {{result: CaseResult, askedId?: string}} props */
function ProbeResults({ result, askedId }) {
  const unportable = notableRules(result.portability ?? []);
  const unprobed = {
    head: ["Tool", "Why", "To include it"],
    rows: (result.unprobed ?? []).map(({ tool, reason, remedy }) => [tool, reason, remedy]),
  };
  return html`
    <${Findings} findings=${result.findings} askedId=${askedId} />
    <${BrokenRules} result=${result} askedId=${askedId} />
    ${unportable.length > 0 && html`
      <${Section} title="Portability">
        ${unportable.map((rule) => html`<${RuleView} rule=${rule} />`)}
      <//>`}
    <${Table} title="Tools that were left alone" sheet=${unprobed} />
    <${Section} title=${result.revisions ? "All checks, by revision" : "All checks"}>
      <${CheckTable} result=${result} />
    <//>`;
}
