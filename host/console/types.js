// The shapes in the admin API's `openapi.json`, and the parts of A2A 1.0 that the console reads. Never loaded.

/**
 * @typedef {{tenant: string, name: string, can: string[], operator: boolean, expires: string | null}} Me
 *
 * @typedef {object} Key
 * @property {string} id
 * @property {string} tenant
 * @property {string} name
 * @property {string[]} can
 * @property {string[]} agents
 * @property {string[]} scopes
 * @property {string} created
 * @property {string | null} expires
 *
 * @typedef {{name: string, can: string[], agents: string[], scopes: string[], expiresIn?: string}} NewKey
 * @typedef {Key & {key: string}} MadeKey
 *
 * @typedef {object} Tenant
 * @property {string} name
 * @property {boolean} suspended
 * @property {"config" | "api" | "implied"} source
 * @property {string} settings
 * @property {Record<string, unknown>} quotas
 * @property {{agents: number, storage: number, fuelToday: number, tokensToday: number}} used
 *
 * @typedef {{permission: string, why: string, required: boolean, granted: boolean}} Ask
 *
 * @typedef {object} Version
 * @property {number} number
 * @property {string} digest
 * @property {"live" | "waiting" | "earlier"} status
 * @property {string} uploaded
 * @property {string} by
 * @property {number} size
 * @property {string} grant
 * @property {string[]} changes
 * @property {Ask[]} [asked]
 *
 * @typedef {{agent: string, version: Version}} Deployed
 * @typedef {{id: string, name: string, description: string, tags?: string[], examples?: string[]}} Skill
 *
 * @typedef {object} Agent
 * @property {string} id
 * @property {string} tenant
 * @property {string} name
 * @property {string} path
 * @property {"folder" | "upload"} source
 * @property {"serving" | "loading" | "waiting" | "failed"} status
 * @property {string | null} problem
 * @property {string | null} digest
 * @property {string} title
 * @property {string} description
 * @property {Skill[]} skills
 * @property {Ask[]} asked
 * @property {string[]} granted
 * @property {Record<string, unknown> | null} limits
 * @property {Version[]} versions
 *
 * @typedef {Record<"fuel" | "peakMemory" | "micros" | "requests" | "traffic" | "tokens", number>} Receipt
 * @typedef {Receipt & {turn: number, attempt: number, started: string, traceId: string, ended: boolean}} TurnReceipt
 * @typedef {Receipt & {turns: number, tenant?: string, agent?: string, caller?: string, day?: string}} Usage
 *
 * @typedef {object} AuditRecord
 * @property {string} time
 * @property {string} action
 * @property {string} tenant
 * @property {string} detail
 * @property {string} [by]
 * @property {string} [agent]
 * @property {string} [task]
 * @property {string} [remedy]
 *
 * @typedef {object} TaskSummary
 * @property {string} id
 * @property {string} agent
 * @property {string} caller
 * @property {string} contextId
 * @property {string} state
 * @property {string} updated
 * @property {number} turns
 * @property {number | null} micros
 *
 * @typedef {object} Entry
 * @property {string} time
 * @property {string} kind
 * @property {string} text
 * @property {string} [level]
 * @property {number} [ms]
 * @property {string} [rule]
 * @property {string} [detail]
 *
 * @typedef {Entry & {agent: string, task: string}} LogLine
 *
 * @typedef {object} TraceDetail
 * @property {string} digest
 * @property {string | null} parent
 * @property {string} reason
 * @property {TurnReceipt[]} receipts
 * @property {Entry[]} timeline
 * @property {Trace[]} children
 * @property {Receipt} total
 * @property {boolean} replayable
 *
 * @typedef {TaskSummary & TraceDetail} Trace
 */

/**
 * @typedef {object} Card
 * @property {string} [version]
 * @property {string} [documentationUrl]
 * @property {{organization: string, url: string}} [provider]
 * @property {string[]} [defaultInputModes]
 * @property {string[]} [defaultOutputModes]
 *
 * @typedef {{text?: string, data?: unknown, raw?: string, url?: string, filename?: string, mediaType?: string}} Part
 * @typedef {{messageId: string, contextId?: string, parts: Part[]}} Message
 * @typedef {{artifactId: string, name?: string, parts: Part[]}} Artifact
 * @typedef {{state: string, message?: Message}} Status
 * @typedef {{id: string, contextId: string, status: Status, artifacts?: Artifact[]}} Task
 *
 * @typedef {object} StreamEvent
 * @property {Task} [task]
 * @property {Message} [message]
 * @property {{status: Status}} [statusUpdate]
 * @property {{artifact: Artifact, append?: boolean}} [artifactUpdate]
 */

/**
 * @typedef {object} Page What a view is given.
 * @property {Me} me
 * @property {string[]} path The route's segments after the section.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the user leaves.
 *
 * @typedef {(page: Page) => Promise<HTMLElement>} View
 */

export {};
