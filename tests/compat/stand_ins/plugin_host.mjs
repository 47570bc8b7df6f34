// Loads OpenCode's or pi's installed plugin, and calls the hooks that stdin lists, as [name, ...arguments].
import { readFileSync } from "node:fs";
import process from "node:process";

const plugin = await import(process.argv[2]);
const cwd = process.cwd();
let hooks = {};
if (plugin.Glassbox) {
  hooks = await plugin.Glassbox({ directory: cwd, worktree: cwd });
} else {
  const context = { cwd, sessionManager: { getSessionId: () => "S" }, ui: { notify() {} } };
  const on = (name, handler) => (hooks[name] = (event) => handler(event, context));
  await plugin.default({ on, getAllTools: () => [], getSettings: () => ({}) });
}
for (const [name, ...values] of JSON.parse(readFileSync(0, "utf8"))) {
  const reply = await hooks[name](...values).catch((error) => ({ block: true, reason: error.message }));
  if (reply?.block) process.stdout.write(`${JSON.stringify({ deny: reply.reason })}\n`);
}
// After a program that could not be started, the plugin's timer would run for a minute.
process.stdout.write("", () => process.exit());
