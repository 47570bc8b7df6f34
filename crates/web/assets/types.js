// The shapes of the API's objects. In counts and lists, null means "not observed".

/**
 * @typedef {"low" | "medium" | "high"} Risk
 * @typedef {"created" | "modified" | "deleted"} Change
 * @typedef {{path: string, change: Change, attribution: "exact" | "during", uncertain?: boolean}} ChangedFile
 * @typedef {{path: string, reason: string}} Reasoned
 * @typedef {{operation: string, target: string, hint: string}} Denial
 * @typedef {{allows: string, options: unknown}} Offer What a person could allow.
 * @typedef {{workspace: string, event_ids: number[]}} Elsewhere Steps in another project.
 * @typedef {{type: string, severity: string, sample: string}} Finding
 * @typedef {Record<"files" | "uncovered" | "unsaved" | "denied" | "processes" | "connections", number | null>} Counts
 */

/**
 * @typedef {object} Receipt
 * @property {number} id
 * @property {string} created_at
 * @property {string} agent
 * @property {string} action
 * @property {string} target
 * @property {string} summary
 * @property {Record<string, unknown>} metadata
 * @property {Risk} risk
 * @property {string} risk_reason
 * @property {boolean} reversible
 * @property {number | null} rolled_back_by
 * @property {boolean} snapshot_pruned
 * @property {boolean} has_diff
 * @property {string} previous_hash
 * @property {string} receipt_hash
 */

/**
 * @typedef {object} Outcome
 * @property {number | null} turn The id of its prompt.
 * @property {number | null} exit_code
 * @property {ChangedFile[]} files
 * @property {boolean} unfinished
 * @property {string[]} gaps
 * @property {Finding[]} findings
 * @property {boolean} authentic
 * @property {number} more_lines Lines of the command after the first.
 * @property {string | null} risky_line What earned the risk label, if `target` does not show it.
 * @property {boolean} blocked The call was refused, and did nothing.
 * @property {string[]} repaired Protected files that the sandbox put back.
 * @property {number} project_files Changed files, without git's own and those put back.
 * @property {string[]} commits What git did, in its own words.
 * @property {number | null} partly_undone_by
 */

/**
 * A row of the timeline. `files` holds only the first few, and `counts` is null unless it is a step.
 * @typedef {Receipt & Outcome & {
 *   status: "ok" | "error" | "denied" | null,
 *   counts: Counts | null,
 *   sandboxed: string | null,
 *   undone_ids: number[],
 * }} Entry
 */

/**
 * All that is known of a receipt. A report lacks the lists, and has `counts` in their place.
 * @typedef {Receipt & Outcome & {
 *   counts?: Counts | null,
 *   sandboxed?: string | null,
 *   sandbox?: {level: string, network_open: boolean, lacking: string[]} | null,
 *   refs?: {repository: string, name: string, from: string | null, to: string | null}[],
 *   uncovered?: Reasoned[],
 *   unsaved?: Reasoned[],
 *   denied?: Denial[] | null,
 *   routine_denials?: number | null,
 *   processes?: {program: string, argv: string[]}[] | null,
 *   connections?: {address: string}[] | null,
 *   undone_paths?: {path: string, by: number}[],
 *   offers?: (Offer & {targets: string[]})[],
 *   text?: string | null,
 * }} Details
 */

/**
 * @typedef {object} Session
 * @property {string} session_id
 * @property {string} agent
 * @property {string | null} workspace
 * @property {string | null} title
 * @property {string} started_at
 * @property {string} last_at
 * @property {boolean} ended
 * @property {number} count
 * @property {number} turns
 * @property {number} changes
 * @property {number} high
 * @property {number} refusals
 */

/**
 * @typedef {object} Summary
 * @property {Record<"receipts" | "changes" | "high" | "refusals", number>} counts
 * @property {string[]} workspaces
 * @property {{workspace: string | null, path: string, change: Change, event_ids: number[],
 *   undone: boolean, partly_undone: boolean}[]} files The net change.
 * @property {{workspace: string | null, message: string, event_id: number}[]} commits
 * @property {{workspace: string | null, path: string, event_ids: number[]}[]} blocked
 * @property {(Reasoned & {event_id: number})[]} losses
 * @property {Entry[]} risks
 * @property {(Denial & {count: number, event_ids: number[], offer: Offer | null})[]} refusals
 * @property {number} unobserved Steps whose refusals could not be seen.
 * @property {boolean} partial Whether the lists were cut.
 */

/**
 * @typedef {object} Plan
 * @property {string} plan_id
 * @property {boolean} redo
 * @property {string} workspace
 * @property {Elsewhere[]} elsewhere
 * @property {string[]} warnings
 * @property {number[]} pruned Steps that can no longer be undone.
 * @property {number[]} event_ids
 * @property {{path: string, action: string, attribution: "exact" | "during", uncertain: boolean}[]} actions
 * @property {(Reasoned & {forceable: boolean, authors: string[],
 *   lines: {number: number, text: string}[]})[]} conflicts
 * @property {Reasoned[]} left
 * @property {string[]} uncertain Paths whose change stays, because it may be the person's.
 * @property {Reasoned[]} uncovered
 * @property {{id: number, addresses: string[] | null}[]} network
 */

/**
 * @typedef {object} Hunk
 * @property {string} id
 * @property {number[]} event_ids
 * @property {string | null} note What changed, if not lines.
 * @property {number} start
 * @property {boolean} edited Someone else has edited these lines since.
 * @property {boolean} open A process that a step left running is still writing to the file.
 * @property {boolean} uncertain
 * @property {{kind: "context" | "added" | "removed", text: string, number: number | null,
 *   index: number | null, ending: string | null}[]} lines
 */

/**
 * @typedef {{path: string, change: Change, ignored: boolean, lines_added: number,
 *   lines_removed: number, mode: string | null, hunks: Hunk[]}} ReviewedFile
 * @typedef {{id: number, agent: string, action: string, target: string, turn: number | null,
 *   prompt: string | null, command: string | null}} ReviewedStep
 */

/**
 * @typedef {object} Review
 * @property {string | null} workspace
 * @property {Elsewhere[]} elsewhere
 * @property {Summary} summary
 * @property {number} kept Hunks that were kept before.
 * @property {number} lines_added
 * @property {number} lines_removed
 * @property {Reasoned[]} uncovered Not captured, and so not reviewed.
 * @property {string[]} gone Changed by the steps, and moved or deleted since.
 * @property {string[]} rewritten With lines of the steps' that were rewritten since, and are in no hunk.
 * @property {ReviewedStep[]} steps
 * @property {ReviewedFile[]} files
 */

/**
 * @typedef {{events: Entry[], total: number, next_before_id: number | null}} Page
 * @typedef {{version: string, workspace: string, show_diffs: boolean}} Config
 * @typedef {{available: true, diff: string, lines_added: number, lines_removed: number}
 *   | {available: false, reason: string}} Diff
 * @typedef {{valid: boolean, event_count: number, broken_at: number | null,
 *   reason: string | null, signed?: boolean}} Verification
 * @typedef {({id: number} | {turn: number} | {session: string}) & {workspace?: string}} Steps
 * @typedef {(Steps | {redo: true, session?: string, workspace?: string})
 *   & {paths?: string[], hunks?: string[], keep?: string[]}} UndoSelection
 * @typedef {Record<"agents" | "actions" | "workspaces", string[]>} Facets
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} generated_at
 * @property {string} glassbox_version
 * @property {Verification} verification
 * @property {Session[]} sessions
 * @property {Record<string, Summary>} summaries By session; "" is everything.
 * @property {Entry[]} events Oldest first.
 * @property {boolean} refusals_only
 */

/**
 * What the page shows, as kept in the URL. An empty string means "not set".
 * The panel shows `step`, or else the history of `file`, which is in the project `root`.
 * @typedef {Record<"session" | "workspace" | "q" | "risk" | "agent" | "action" | "reversible"
 *   | "refused" | "before" | "view" | "turn" | "receipt" | "kept" | "step" | "file" | "root",
 *   string>} Route
 */

/**
 * @typedef {object} Pane
 * @property {() => void} sync Follows the URL.
 * @property {() => void} refresh Follows the ledger.
 */

/**
 * A pane that is not always shown.
 * @typedef {Pane & {leave: () => void}} View
 */

/**
 * Where the page reads from: the server, or the report inside the page.
 * @typedef {object} Source
 * @property {(route: Route, limit: number, path?: string) => Promise<Page>} timeline
 * @property {(id: number) => Promise<Receipt>} receipt
 * @property {(id: number) => Promise<Details>} details
 * @property {(limit: number, workspace: string) => Promise<Session[]>} sessions
 * @property {(start: string) => Promise<Session>} session By its id, or the start of that.
 * @property {(session: string, workspace: string) => Promise<Summary>} summary
 * @property {() => Promise<Facets>} facets
 */

/**
 * What only a server can do. Views get null in a report.
 * @typedef {object} Controls
 * @property {Config} config
 * @property {(selection: UndoSelection, title: string, onDone?: () => unknown) => void} undo
 * @property {() => void} refresh
 */

export {};
