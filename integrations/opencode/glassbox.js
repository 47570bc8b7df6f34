// Glassbox's plugin for OpenCode. It passes each hook to `glassbox hook opencode`, which decides.
// `glassbox install` and `glassbox run` write copies of it with their own WIRING.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import process from "node:process";

/** @type {{command: string[], sandbox: boolean}} */
const WIRING = { command: ["glassbox"], sandbox: false };
const TIMEOUT_MS = 60_000;

/**
 * @typedef {{deny?: string, args?: object, context?: string, alarm?: string, sandbox?: boolean, shell?: string}} Reply
 * @typedef {{sessionID: string, callID?: string, tool?: string}} Call
 * @typedef {{type: string, properties: Record<string, any>}} BusEvent
 */

/**
 * @param {object} payload
 * @param {boolean} sandbox
 * @returns {Promise<Reply | undefined>} Nothing if Glassbox could not be asked.
 */
function ask(payload, sandbox) {
  const [program = "glassbox", ...options] = WIRING.command;
  const words = [...options, "hook", "opencode", ...(sandbox ? ["--sandbox"] : [])];
  return new Promise((resolve, reject) => {
    const hook = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT_MS });
    let reply = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (reply += text));
    hook.on("error", reject);
    hook.on("close", (code) => (code === 0 ? resolve(reply) : reject(new Error(`exit ${code}`))));
    hook.stdin.on("error", reject).end(JSON.stringify(payload));
  })
    .then((reply) => JSON.parse(reply || "{}"))
    .catch(() => undefined);
}

/** @param {{directory: string, worktree: string, client?: any}} context */
export const Glassbox = async ({ directory, worktree, client }) => {
  let sandbox = WIRING.sandbox;
  /** @type {{shell?: string, mcp?: object}} */
  let settings = {};
  /** @type {string | undefined} */
  let wrapper;
  /** Each subagent's session, with the session that began it. @type {Map<string, string>} */
  const roots = new Map();
  /** @type {Set<string>} */
  const seen = new Set();
  /** OpenCode does not wait for event handlers, so the next hook does. @type {Promise<unknown>} */
  let events = Promise.resolve();

  const rootOf = (/** @type {string} */ session) => roots.get(session) ?? session;

  /** OpenCode names an MCP server's tool `SERVER_TOOL`. */
  const isServed = (/** @type {Call} */ { tool }) =>
    Object.keys(settings.mcp ?? {}).some((server) => tool?.startsWith(`${server.replace(/[^\w-]/g, "_")}_`));

  /** @type {(name: string, session?: string, input?: object, output?: object) => Promise<Reply | undefined>} */
  const report = async (name, session, input, output) => {
    const session_id = session && rootOf(session);
    if (session_id) seen.add(session_id);
    // OpenCode falls back to the real shell, silently, if its `shell` is missing.
    const wrapped = wrapper !== undefined && settings.shell === wrapper && existsSync(wrapper);
    const places = { directory, worktree, pid: process.pid };
    const payload = { hook_event_name: name, session_id, input, output, wrapped, ...places };
    const reply = await ask(payload, sandbox);
    if (reply?.alarm) client?.tui?.showToast({ body: { message: reply.alarm, variant: "error" } })?.catch(() => {});
    return reply;
  };

  return {
    config: async (/** @type {{shell?: string}} */ config) => {
      const reply = await report("config", undefined, { shell: config.shell });
      sandbox ||= reply?.sandbox === true;
      settings = config;
      if (reply?.shell) wrapper = config.shell = reply.shell;
    },

    "shell.env": async (/** @type {Partial<Call>} */ call, /** @type {{env: object}} */ { env }) => {
      const conversation = call.sessionID ? rootOf(call.sessionID) : "";
      if (wrapper) Object.assign(env, { GLASSBOX_CONVERSATION: conversation, GLASSBOX_CALL: call.callID ?? "" });
      else if (call.callID) await report("shell.env", call.sessionID, call);
    },

    "chat.message": async (/** @type {Call} */ input, /** @type {{message: {id: string}, parts: object[]}} */ output) => {
      if (roots.has(input.sessionID)) return;
      await events;
      const text = (await report("chat.message", input.sessionID, input, output))?.context;
      const ids = { id: `prt_${randomUUID()}`, sessionID: input.sessionID, messageID: output.message.id };
      if (text) output.parts.push({ ...ids, type: "text", text, synthetic: true });
    },

    "tool.execute.before": async (/** @type {Call} */ call, /** @type {{args: object}} */ output) => {
      await events;
      const reply = await report("tool.execute.before", call.sessionID, { ...call, served: isServed(call) }, output);
      if (reply?.args) Object.assign(output.args, reply.args);
      else if (reply?.deny) throw new Error(reply.deny);
      if (!reply && sandbox) throw new Error("Glassbox could not check this call, so it did not run.");
    },

    "tool.execute.after": async (/** @type {Call} */ call, /** @type {{output: string}} */ output) => {
      const reply = await report("tool.execute.after", call.sessionID, call, output);
      if (reply?.deny) output.output = reply.deny;
    },

    event: async (/** @type {{event: BusEvent}} */ { event }) => {
      const { sessionID, info, part } = event.properties ?? {};
      if (event.type === "session.created" && info?.parentID) {
        roots.set(info.id, rootOf(info.parentID));
      } else if (/^session\.(created|idle)$/.test(event.type) || part?.state?.status === "error") {
        events = events.then(() => report(`event.${event.type}`, sessionID ?? part?.sessionID, event));
      }
    },

    dispose: async () => {
      await events;
      for (const session of [...seen]) await report("dispose", session);
    },
  };
};
