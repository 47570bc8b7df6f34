// Glassbox's extension for pi. It passes each event to `glassbox hook pi`, which decides.
// `glassbox install` and `glassbox run` write copies of it with their own WIRING.
import { ChildProcess, spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
// @ts-expect-error pi supplies this module to its extensions.
import { createBashToolDefinition, createLocalBashOperations } from "@earendil-works/pi-coding-agent";

/** @type {{command: string[], sandbox: boolean}} */
const WIRING = { command: ["glassbox"], sandbox: false };
const TIMEOUT_MS = 60_000;
const THIS_FILE = realpathSync(fileURLToPath(import.meta.url));
const UNCHECKED = "Glassbox could not check this call, so it did not run.";
const UNCONFINED = "Glassbox could not confine this command, so it did not run.";

/**
 * @typedef {{deny?: string, input?: object, context?: string, alarm?: string, sandbox?: boolean, shell?: string}} Reply
 * @typedef {{cwd: string, sessionManager: {getSessionId(): string}, ui: {notify(text: string, level: string): void}}} Context
 * @typedef {{type: string, text?: string}} Part
 * @typedef {{name: string, sourceInfo: {source: string, path: string}}} ToolInfo
 * @typedef {object} Pi
 * @property {(name: string, handler: (event: any, context: Context) => unknown) => void} on
 * @property {() => ToolInfo[]} getAllTools
 * @property {() => {shellPath?: string, shellCommandPrefix?: string}} getSettings
 * @property {(tool: object) => void} registerTool
 * @property {(message: object) => void} sendMessage
 */

/**
 * A run's copy and an installed one may both be loaded. The first acts, and confines if either would.
 * @type {{owner: string, sandbox: boolean}}
 */
const shared = (/** @type {any} */ (globalThis)[Symbol.for("glassbox")] ??= { owner: THIS_FILE, sandbox: false });
shared.sandbox ||= WIRING.sandbox;

/**
 * @param {object} payload
 * @returns {Promise<Reply | undefined>} Nothing if Glassbox could not be asked.
 */
function ask(payload) {
  const [program = "glassbox", ...options] = WIRING.command;
  const words = [...options, "hook", "pi", ...(shared.sandbox ? ["--sandbox"] : [])];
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

/** @param {string | Part[]} content */
function textOf(content) {
  return typeof content === "string" ? content : content.flatMap((part) => part.text ?? []).join("\n");
}

/**
 * How pi is to start commands. With `shellPath` missing, it runs none.
 * @param {string} shellPath
 * @param {Context} context
 * @param {string} call
 */
function operationsThrough(shellPath, context, call) {
  const ours = { GLASSBOX_CONVERSATION: context.sessionManager.getSessionId(), GLASSBOX_CALL: call };
  return {
    /** @type {(command: string, cwd: string, options: {env?: object}) => Promise<unknown>} */
    exec: (command, cwd, options) => {
      const env = { ...(options.env ?? process.env), ...ours };
      return createLocalBashOperations({ shellPath }).exec(command, cwd, { ...options, env });
    },
  };
}

/**
 * Where pi's options begin in a command line, or 0 if that is not pi's.
 * @param {string[]} argv
 */
function startOfOptions([program = "", script]) {
  if (program === process.execPath && script === process.argv[1]) return 2;
  return basename(program) === "pi" ? 1 : 0;
}

/**
 * Gives this extension to each pi that another extension starts, as for a subagent. Neither pi nor
 * Node has a hook for that, but `spawn`, `fork` and `execFile` all end in this one method.
 */
function passOnToSubagents() {
  const prototype = /** @type {any} */ (ChildProcess.prototype);
  const start = prototype.spawn;
  /** @param {{args: string[]}} options */
  prototype.spawn = function (options) {
    const at = startOfOptions(options.args);
    // A subcommand such as `install` begins no session, and takes no such option.
    const beginsSession = at > 0 && options.args[at]?.startsWith("-");
    if (beginsSession && !options.args.includes(THIS_FILE)) options.args.splice(at, 0, "--extension", THIS_FILE);
    return start.call(this, options);
  };
}

/** @param {Pi} pi */
export default async function glassbox(pi) {
  if (shared.owner !== THIS_FILE) return;
  passOnToSubagents();
  /** Our shell, once commands are to go through it. @type {string | undefined} */
  let wrapper;
  let isPromptReported = false;
  /** Calls that were let through, and have no result yet. @type {Set<string>} */
  const open = new Set();
  /** The files in which pi has kept long output, for the model to read. @type {Set<string>} */
  const savedOutputs = new Set();

  const bashSource = () => pi.getAllTools().find((tool) => tool.name === "bash")?.sourceInfo;

  const isWrapped = () => {
    try {
      return wrapper !== undefined && realpathSync(bashSource()?.path ?? "") === THIS_FILE;
    } catch {
      return false;
    }
  };

  /** @type {(name: string, context: Context, fields?: object) => Promise<Reply | undefined>} */
  const report = async (name, context, fields) => {
    const about = { session_id: context.sessionManager.getSessionId(), cwd: context.cwd, pid: process.pid };
    const reply = await ask({ ...fields, ...about, hook_event_name: name, wrapped: isWrapped() });
    if (reply?.alarm) context.ui.notify(reply.alarm, "error");
    return reply;
  };

  /** @type {(prompt: string, context: Context) => Promise<object | undefined>} */
  const reportPrompt = async (prompt, context) => {
    const content = (await report("prompt", context, { prompt }))?.context;
    return content ? { customType: "glassbox", content, display: false } : undefined;
  };

  /** Every extension's `tool_call` comes before the tool, so their checks see the command as written. */
  const replaceBash = (/** @type {string} */ shell, /** @type {string} */ cwd) => {
    const commandPrefix = pi.getSettings().shellCommandPrefix;
    pi.registerTool({
      ...createBashToolDefinition(cwd),
      /** @type {(call: string, input: object, signal: unknown, onUpdate: unknown, context: Context) => unknown} */
      execute: (call, input, signal, onUpdate, context) => {
        const operations = operationsThrough(shell, context, call);
        const tool = createBashToolDefinition(cwd, { commandPrefix, operations });
        return tool.execute(call, input, signal, onUpdate, context);
      },
    });
  };

  pi.on("session_start", async ({ reason }, context) => {
    const reply = await report("setup", context, { shell: pi.getSettings().shellPath });
    shared.sandbox ||= reply?.sandbox === true;
    wrapper = reply?.shell ?? undefined;
    const source = bashSource();
    if (wrapper && source?.source === "builtin") {
      replaceBash(wrapper, context.cwd);
    } else if (wrapper && source && !isWrapped()) {
      // Taking its place would drop whatever checks it makes.
      context.ui.notify(`Glassbox refuses the model's commands, since ${source.path} replaces bash.`, "error");
    }
    if (reason !== "reload") await report("session_start", context);
  });

  pi.on("before_agent_start", async ({ prompt }, context) => {
    isPromptReported = typeof prompt === "string";
    return isPromptReported ? { message: await reportPrompt(prompt, context) } : undefined;
  });

  // What is typed while the model works begins no run, and shows only as a message.
  pi.on("message_start", async ({ message }, context) => {
    if (message.role !== "user") return;
    const notice = isPromptReported ? undefined : await reportPrompt(textOf(message.content), context);
    isPromptReported = false;
    if (notice) pi.sendMessage(notice);
  });

  pi.on("tool_call", async ({ toolName, toolCallId, input }, context) => {
    const saved_output = savedOutputs.has(input.path) ? input.path : undefined;
    const reply = await report("tool_call", context, { toolName, toolCallId, input, saved_output });
    if (reply?.deny || (!reply && shared.sandbox)) return { block: true, reason: reply?.deny ?? UNCHECKED };
    Object.assign(input, reply?.input);
    open.add(toolCallId);
    return undefined;
  });

  pi.on("tool_result", async (event, context) => {
    const { toolName, toolCallId, input, content, details, structuredContent, isError } = event;
    open.delete(toolCallId);
    if (toolName === "bash" && details?.fullOutputPath) savedOutputs.add(details.fullOutputPath);
    const result = { output: textOf(content), exit_code: structuredContent?.exit_code, isError };
    const reply = await report("tool_result", context, { toolName, toolCallId, input, ...result });
    if (reply?.deny) return { content: [{ type: "text", text: reply.deny }], isError: true };
    if (reply?.context) return { content: [...content, { type: "text", text: reply.context }], structuredContent };
    return undefined;
  });

  // A call that a later extension blocks has no result.
  pi.on("tool_execution_end", async ({ toolCallId }, context) => {
    if (open.delete(toolCallId)) await report("tool_blocked", context, { toolCallId });
  });

  pi.on("user_bash", (_, context) => {
    if (wrapper) return { operations: operationsThrough(wrapper, context, "") };
    const refusal = { output: UNCONFINED, exitCode: 125, cancelled: false, truncated: false };
    return shared.sandbox ? { result: refusal } : undefined;
  });

  pi.on("agent_settled", async (_, context) => {
    await report("agent_settled", context);
  });

  pi.on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") await report("session_shutdown", context);
  });

  // `glassbox run --sandbox` loads pi without a session first, to hear this.
  if (WIRING.sandbox) await ask({ hook_event_name: "setup", cwd: process.cwd() });
}
