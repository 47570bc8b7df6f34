// One hunk of a review: why it was made, its lines, and the buttons that mark them.

import { h } from "./dom.js";
import { oneLine } from "./format.js";
import { lineNumber, lineRows } from "./lines.js";
import { stepHref } from "./route.js";
import { badge, button, iconButton } from "./widgets.js";

/** @import { Marks, Verdict } from "./marks.js" */
/** @import { Hunk, ReviewedStep } from "./types.js" */

/**
 * @typedef {object} Sheet What the parts of one review share.
 * @property {string | null} workspace
 * @property {Map<number, ReviewedStep>} steps
 * @property {Marks} marks
 */

const VERDICTS = /** @type {const} */ ([
  ["keep", "Keep", "check"],
  ["undo", "Undo", "undo"],
]);
const MOST_CAUSES = 4;

/**
 * A Keep and an Undo button. Pressing one again takes its mark off.
 * @param {Marks} marks
 * @param {string} subject
 * @param {(verdict: Verdict) => string} pressed
 * @param {(verdict?: Verdict) => void} set
 * @param {boolean} hasLabels
 */
function verdictButtons(marks, subject, pressed, set, hasLabels) {
  const pair = VERDICTS.map(([verdict, label, icon]) => {
    const name = `${label} ${subject}`;
    const press = () => set(pressed(verdict) === "true" ? undefined : verdict);
    const element = hasLabels
      ? button(label, press, { icon, kind: "small", name })
      : iconButton(icon, name, press);
    element.classList.add(verdict);
    marks.watch(() => {
      const state = pressed(verdict);
      if (element.getAttribute("aria-pressed") !== state)
        element.setAttribute("aria-pressed", state);
    });
    return element;
  });
  return h("span", { class: "verdicts" }, pair);
}

/**
 * @param {Marks} marks
 * @param {string} subject
 * @param {Hunk[]} hunks
 */
export function hunkButtons(marks, subject, hunks) {
  const pressed = (/** @type {Verdict} */ verdict) => marks.share(hunks, verdict);
  return verdictButtons(marks, subject, pressed, (verdict) => marks.set(hunks, verdict), true);
}

/**
 * @param {Marks} marks
 * @param {Hunk} hunk
 * @param {number} index
 */
function lineButtons(marks, hunk, index) {
  return verdictButtons(
    marks,
    `changed line ${index}`,
    (verdict) => String(marks.ofLine(hunk, index) === verdict),
    (verdict) => marks.setLine(hunk, index, verdict),
    false,
  );
}

/**
 * Each prompt behind a hunk, with the steps that answered it.
 * @param {Hunk} hunk
 * @param {Sheet["steps"]} known
 */
function causes({ id: hunk, event_ids: ids }, known) {
  const all = ids.flatMap((id) => known.get(id) ?? []).sort((a, b) => a.id - b.id);
  const steps = all.slice(-MOST_CAUSES);
  /** @type {(id: number, kind: string, text: string, whole?: string | null) => HTMLElement} */
  const link = (id, kind, text, whole) =>
    h(
      "a",
      {
        class: `cut ${kind}`,
        href: stepHref(id),
        title: whole ?? text,
        "data-key": `${hunk} ${id}`,
      },
      text,
    );
  const rows = [...new Set(steps.map(({ turn }) => turn))].map((turn) => {
    const own = steps.filter((step) => step.turn === turn);
    const label = (/** @type {ReviewedStep} */ { id, action, target, command }) =>
      link(id, "cause-step", `#${id} ${action.startsWith("file.") ? action : target}`, command);
    const prompt = oneLine(own[0]?.prompt ?? "");
    return h(
      "div",
      { class: "cause" },
      turn !== null && prompt && link(turn, "cause-prompt", prompt),
      own.map(label),
    );
  });
  const earlier = all.length - steps.length;
  return [earlier > 0 && h("span", { class: "muted" }, `After ${earlier} earlier:`), ...rows];
}

/**
 * @param {string} path
 * @param {Hunk} hunk
 * @param {Sheet} sheet
 */
export function hunkView(path, hunk, { steps, marks }) {
  const name = hunk.note ? `${path}: ${hunk.note}` : `${path} at line ${hunk.start}`;
  const lines = hunk.lines.map((line) => ({
    ...line,
    kind: line.kind === "context" ? /** @type {const} */ ("same") : line.kind,
  }));
  const gutter = (/** @type {(typeof lines)[number]} */ { index, number }) => [
    index === null ? h("span") : lineButtons(marks, hunk, index),
    lineNumber(number),
  ];
  return h(
    "div",
    { class: "hunk-view", role: "group", "aria-label": name, tabindex: "-1", "data-key": hunk.id },
    h(
      "div",
      { class: "hunk-head" },
      h("div", { class: "causes" }, causes(hunk, steps)),
      hunk.open && badge("caution", "in use", "A process that a step left running still writes to this file"),
      hunk.edited && !hunk.open && badge("caution", "edited since", "Someone else has edited these lines since"),
      hunk.uncertain && badge("caution", "may be yours", "You may have been at work at that time"),
      hunkButtons(marks, "hunk", [hunk]),
    ),
    lines.length
      ? lineRows(path, lines, gutter)
      : h("p", { class: "hunk-note muted" }, hunk.note ?? `At line ${hunk.start}`),
  );
}
