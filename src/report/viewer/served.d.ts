// The types of the views that only `mcp-t ui` has.

interface StoredHead extends Head {
  id: string; suite_id: string; damaged: boolean; why_no_rate: string | null; wording_outcomes: string[];
}
interface UnreadableRun { id: string; timestamp: string; unreadable: string }
interface Label { verdict: Verdict; note: string | null }

interface Changes { found: { area: string; text: string }[]; unknown: string[] }
interface HistoryEntry {
  run: string; timestamp: string; name: string; status: string; reason: string; trials: Tally; planned: number;
  model: string | null; servers: string; replayed: boolean; judged_again: boolean; stale: boolean; discarded: number;
  changes: Changes | null;
}
interface CaseHistory {
  suite_id: string; servers: string; on_other_servers: number; gaps: string[];
  /** The oldest first. */
  entries: HistoryEntry[];
  /** The latest series of failures, by the ids of its runs. */
  onset: {
    first_failure: string; failures: number; last_pass: string | null; recovery: string | null;
    changes: Changes | null; texts: Reworded[]; may_be_chance: boolean;
  } | null;
}

interface Project { suites: string[]; servers: string[] }
interface Launched { running: boolean; stopping: boolean; exit_code?: number | null; log: string[]; id?: string | null }

interface Tool { name: string; description?: string; inputSchema: Json; annotations?: Json }
interface Listing {
  info: Record<string, string | null>; instructions: string | null; tools: Tool[]; denied: string[]; identities: string[];
}
/** One form that a value may take. Its choices are JSON. */
interface Shape {
  kind: "string" | "number" | "choice" | "null" | "object" | "json"; title: string; schema: Json; choices?: string[]; example?: string;
}
/** The place of one value in a tool's arguments. `root` is the tool's whole schema. */
interface Slot { root: Json; path: string[]; schema: Json; shapes: Shape[]; isRequired: boolean }
/** What the user has put into a slot: the title of a shape, a text for each kind of shape, and an object's fields. */
interface Draft { shape?: string; texts?: Map<string, string>; fields?: Map<string, Draft> }
interface CallOutcome { pending?: { controller: AbortController; started: number }; call?: Call; error?: string; wasCancelled?: boolean }
