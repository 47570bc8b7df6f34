// The net change of a session, a turn or a step, to keep or undo piece by piece.

import { drawCards } from "./cards.js";
import { diffsAreOff } from "./diff.js";
import { byId, fill, h } from "./dom.js";
import { count } from "./format.js";
import { lineTally } from "./lines.js";
import { loader } from "./loader.js";
import { markBook } from "./marks.js";
import { NO_PANEL, currentRoute, href, reviewHref, reviewedSteps, viewKey } from "./route.js";
import { reviewBar } from "./review-bar.js";
import { fileList } from "./review-files.js";
import { searchField } from "./search-field.js";
import { fetchReview } from "./server.js";
import { concerns } from "./summary.js";
import { failure, longList, part, progress, reasoned } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Controls, Review, Steps, View } from "./types.js" */

/** @param {...Child} children */
function note(...children) {
  return h("p", { class: "callout" }, h("span", {}, ...children));
}

/**
 * Says what the review leaves out, and leads there.
 * @param {Review} review
 * @param {Controls} controls
 */
function notes({ elsewhere, workspace, files, uncovered, gone, rewritten }, { config }) {
  const { session, turn, receipt } = currentRoute();
  const only = receipt ? `step #${receipt}` : turn && `turn #${turn}`;
  const others = elsewhere.map(({ workspace: other, event_ids: ids }) => {
    const link = h("a", { href: href({ workspace: other, ...NO_PANEL }) }, other);
    return note(
      "This is the change in ",
      h("code", {}, workspace),
      `. Also review ${count(ids.length, "step")} in `,
      link,
      ".",
    );
  });
  return [
    only &&
      note(
        `Only ${only}. `,
        session && h("a", { href: reviewHref({}) }, "Review the whole session"),
      ),
    ...others,
    gone.length > 0 &&
      part(
        "Moved or deleted since, so not shown",
        gone.length,
        longList(gone, (path) => reasoned(path, "its lines may be elsewhere now"), 3),
      ),
    rewritten.length > 0 &&
      part(
        "Rewritten since, so not shown",
        rewritten.length,
        longList(rewritten, (path) => reasoned(path, "the steps' lines may live on in it"), 3),
      ),
    uncovered.length > 0 &&
      part(
        "Not captured, so not reviewed",
        uncovered.length,
        longList(uncovered, ({ path, reason }) => reasoned(path, reason), 3),
      ),
    !config.show_diffs && files.length > 0 && diffsAreOff("glassbox review"),
  ];
}

/**
 * A risky command goes by its risky line.
 * @param {Review} review
 */
function stepsById({ steps, summary }) {
  const risky = new Map(summary.risks.map(({ id, risky_line: line }) => [id, line]));
  return new Map(
    steps.map((step) => [step.id, { ...step, target: risky.get(step.id) ?? step.target }]),
  );
}

/** @param {Review} review */
function totals({ files, kept, lines_added: added, lines_removed: removed }) {
  const withKept = currentRoute().kept !== "";
  const label = withKept ? "Hide what was kept" : `Show ${count(kept, "kept hunk")}`;
  return [
    h("h2", {}, count(files.length, "file")),
    ...lineTally(added, removed),
    (withKept || kept > 0) &&
      h("a", { href: href({ kept: withKept ? "" : "true", ...NO_PANEL }) }, label),
  ];
}

/**
 * @param {Controls} controls
 * @param {(workspaces: string[]) => void} onLoad
 * @returns {View}
 */
export function reviewPane(controls, onLoad) {
  const [problem, cards] = [h("div"), h("div", { class: "summary" })];
  const [remarks, sums] = [h("div", { class: "review-notes" }), h("div", { class: "row sums" })];
  const body = h("div", { class: "review-body" });
  const filter = searchField("Filter files", () => drawFiles(0));
  const tools = h("div", { class: "review-tools" }, sums, filter.element);
  /** @type {{steps: Steps, review: Review} | null} */
  let shown = null;
  let [query, drawn] = ["", ""];

  const { load, refresh, cancel } = loader(
    async () => {
      const steps = reviewedSteps(currentRoute());
      return steps && { steps, review: await fetchReview(steps, currentRoute().kept !== "") };
    },
    (loaded) => {
      const isSame = JSON.stringify(loaded) === JSON.stringify(shown);
      shown = loaded;
      fill(problem);
      if (loaded && !isSame) draw(loaded.review);
    },
    (error) => {
      fill(problem, failure(error, load));
      if (!shown) fill(body);
    },
  );

  /** @param {Review} review */
  function draw(review) {
    const { workspace, elsewhere, summary, files } = review;
    onLoad([workspace ?? [], elsewhere.map((other) => other.workspace)].flat());
    drawCards(cards, concerns(summary, controls), false);
    fill(remarks, notes(review, controls));
    fill(sums, totals(review));
    tools.hidden = false;
    filter.element.hidden = files.length < 2 && !filter.input.value;
    // Most receipts change no file, and drawing again would lose what is unfolded.
    const state = JSON.stringify(files);
    if (state !== drawn) drawFiles(body.querySelectorAll(".file-diff").length);
    drawn = state;
  }

  /** @param {number} atLeast */
  function drawFiles(atLeast) {
    if (!shown) return;
    const { files, workspace, kept } = shown.review;
    const sought = filter.input.value.toLowerCase();
    const listed = files.filter(({ path }) => path.toLowerCase().includes(sought));
    const selection = { ...shown.steps, workspace: workspace ?? undefined };
    const marks = markBook(JSON.stringify(selection));
    const sheet = { workspace, marks, steps: stepsById(shown.review) };
    const hunksOf = (/** @type {Review["files"]} */ some) => some.flatMap(({ hunks }) => hunks);
    const none = kept ? "Nothing new since the last review." : "No change is left to review.";
    fill(
      body,
      listed.length
        ? fileList(listed, sheet, atLeast)
        : h("p", { class: "nothing" }, files.length ? "No file matches." : none),
      files.length > 0 && reviewBar(selection, hunksOf(files), hunksOf(listed), marks, controls),
    );
  }

  function leave() {
    [query, drawn, shown] = ["", "", null];
    filter.input.value = "";
    tools.hidden = true;
    cancel();
    [problem, cards, remarks, body].forEach((element) => fill(element));
  }

  function sync() {
    if (query === viewKey()) return;
    leave();
    query = viewKey();
    fill(body, progress("Working out the change…"));
    load();
  }

  // An edit in another window changes the review, and makes no receipt.
  window.addEventListener("focus", () => shown && refresh());
  fill(byId("review"), problem, cards, remarks, tools, body);
  return { sync, refresh, leave };
}
