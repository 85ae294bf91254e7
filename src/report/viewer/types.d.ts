// The viewer's files are plain scripts that share one scope, in the order that page.rs gives. These are their types.

declare const preactHooks: typeof import("preact/hooks");
declare const htm: typeof import("htm").default;

type View = import("preact").ComponentChildren;
/** What a server sent, which may have any shape. */
type Json = any;
type Status = "passed" | "failed" | "error" | "skipped";
/** `mcp-t ui` also lists a case whose trials are still coming. */
type ShownStatus = Status | "running";
type Verdict = "pass" | "fail" | "unsure";
type Place = Record<string, string | undefined>;
type Tally = Record<Status, number>;

interface Usage { requests: number; input_tokens: number | null; cached_share?: number | null; output_tokens: number | null; seconds: number; cost_usd: number | null }
interface Sheet { head: string[]; rows: string[][] }
interface Reworded { place: string; pieces: { change: "kept" | "removed" | "added"; text: string }[] }
interface ComparedWordings { title: string; verdict: string; outcome: string; figures: Sheet; moved: Sheet; texts: Reworded[] }
interface Compared {
  title: string; outcome: string; warnings: string[]; regressions: number; cases: Sheet; tools: Sheet; setup: Sheet; texts: Reworded[];
}
interface Summary extends Tally {
  total_tests: number; pass_rate: number; duration_seconds: number; flaky: number;
  running?: number; stale?: number; discarded_trials?: number;
  usage: Record<string, Usage>; tools?: { calls: number; mean_ms: number }[];
}
interface Head {
  id?: string; live?: boolean; run_id: string; timestamp: string; state: string; exit_code: number; summary: Summary;
  suite: string; servers: string; models: string | null; outcome: string; replayed: boolean;
  notices: string[]; excuse: string | null; troubles: string[]; matrix_agents: string[]; wordings: ComparedWordings[];
  agents: Sheet; tools: Sheet; comparison: Compared | null;
}
interface Row {
  name: string; suite_id: string; test_id: string; model: string | null; status: ShownStatus; flaky: boolean; seconds: number;
  tags: string[]; detail: string; cause: string | null; trials: Tally | null; stale?: boolean; forgiven?: boolean;
  breaches?: Breach[]; cell?: { case: string; verdict: string; effort: string };
}
/** A security finding or a broken rule, in short. */
interface Breach { id: string; status: string; level: string; title: string; tool?: string | null; message: string; fix: string }
interface Detail { entry: CaseResult; needed: number; notes: [string, string][]; endings: (string | null)[]; causes: (string | null)[]; labels?: (Verdict | null)[] }
/** A run, from the page itself or from `mcp-t ui`. */
interface Source {
  head: Head; rows: Row[];
  detail(row: Row): Promise<Detail>;
  /** All that is known of a row, in lower case, once that has loaded. */
  text(row: Row, index: number): string | undefined;
  /** What stands under a case's title. */
  caseExtras?(row: Row): View;
  /** What stands beside a trial. */
  trialExtras?(row: Row, detail: Detail, trialIndex: number): View;
}

/** The rows that a search has found, and how many it has yet to read. */
interface Matches { rows: Row[]; unread: number }

interface Check { assertion: string; status: Status; message?: string }
interface Aside { method: string; params: Json; answer?: Json }
/** What a call and a step both have. */
interface Exchanged {
  input_params?: Json; result?: Json; error?: string | null; error_code?: number; rpc_error?: Json; reply_text?: string;
  invalid_arguments?: string; asides?: Aside[]; timestamp?: string; execution_time_ms: number;
}
interface Call extends Exchanged { said_before?: string; tool_name: string; sent: boolean }
interface Turn { turn_number: number; speaker: "user" | "agent"; message: string; tool_calls?: Call[] }
interface Step extends Exchanged {
  phase: string; number: number; step: string; kind?: string; at: string; status: Status; message?: string; identity?: string;
  assertions?: Check[];
}
interface Quote {
  text: string; turn_number: number | null; tool?: string; place?: { turn?: number; call?: number; step?: number; start?: number };
  speaker?: "user" | "agent" | "call" | "result" | "error" | "not_sent" | "form" | "end_state";
}
type StatedCriterion = string | { text: string; kind?: string };
interface Criterion {
  criterion: string; kind?: string; sorted?: boolean; quotes: Quote[]; reasoning: string; absence: boolean; verdict: Verdict;
  overruled?: boolean;
}
interface Cause { kind: string; model_opinion?: { model: string; text: string } }
interface Discarded { fault: { kind: string; turn_number: number; detail: string }; turns: Turn[] }
interface Evaluation {
  criteria: Criterion[]; shortened?: string; split?: boolean; advisory?: boolean; rejected_answers?: { answer: string; why: string }[];
  panel?: { model: string; verdict: Verdict; message: string }[];
}
interface Trial {
  number?: number; status: Status; message: string; execution_time: number; timestamp?: string; turns?: Turn[]; steps?: Step[];
  assertions?: Check[]; success_criteria?: StatedCriterion[]; evaluation?: Evaluation; usage?: Record<string, Usage>;
  model_requests?: { role: string; model: string; timestamp: string; usage: Usage }[]; warnings?: string[]; earlier_errors?: string[];
  cause?: Cause; discarded?: Discarded[]; recorded_again?: boolean;
}
interface Frame { direction: "sent" | "received"; text: string }
interface Rule {
  id: string; level: string; status: string; protocol_version?: string; title: string; message: string; spec: string; fix: string;
  waiver?: string; frames: Frame[];
}
interface Finding {
  id: string; severity: string; confidence: string; status: string; title: string; cwe: string; tool?: string; message: string;
  proof: { request: string; reply: string; evidence: string }; fix: string; reproduce: string; waiver?: string;
}
interface CaseResult {
  status: Status; message: string; description?: string; model: string | null; execution_time: number; replayed: boolean; flaky: boolean;
  cause?: Cause; known_failure?: string; planned_trials?: number; trial_counts?: Tally;
  tags?: string[]; rerun?: string; pass_rate?: number; pass_rate_interval?: [number, number]; pass_at_k?: number[]; pass_hat_k?: number[];
  revisions?: { protocol_version: string; status: Status }[]; checks?: Rule[]; portability?: Rule[]; findings?: Finding[];
  unprobed?: { tool: string; reason: string; remedy: string }[]; trials: Trial[];
}
