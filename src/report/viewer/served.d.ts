// The types of the views that only `mcp-t ui` has.

interface Project { suites: string[]; servers: string[] }
interface Launched { running: boolean; exit_code?: number | null; log: string[]; id?: string | null }
interface Tool { name: string; description?: string; inputSchema: Json; annotations?: Json }
interface Listing { info: Record<string, string | null>; instructions: string | null; tools: Tool[]; identities: string[] }
