// Draws turns, and the lists of topics, intents and labels.

import { button, counted, element, find, guarded } from "./page.js";

export const REASONS = {
  new_topic: ["New topic", "It is unlike every known intent, and others like it came too."],
  doubtful: ["Doubtful", "The model is unsure of it."],
  unhappy: ["Unhappy user", "The user was not satisfied, or meant something else."],
  waiting: ["Waiting label", "Its label is no intent yet. Choosing that label makes it one."],
  suspect: ["Suspect label", "Its label may be wrong. Choose the same one to keep it."],
  random: ["Random sample", "Drawn at random, to measure the live model. Try not to skip it."],
  example: ["Example", ""],
};
export const REACHES = {
  everywhere: "in every conversation",
  opening: "after these same turns, and as a first turn",
  context: "only after these same turns",
  first: "only as a conversation's first turn",
};

export const reachOf = (turn, reach = turn.reach) => (reach !== "everywhere" && !turn.context.length ? "first" : reach);

const line = (main, ...notes) =>
  element("span", {}, element("q", { dir: "auto" }, main),
    ...notes.filter(Boolean).map((note) => element("small", { dir: "auto" }, note)));
const after = ({ context }) => context.length && `after: ${context.slice(-2).map(([, text]) => text).join(" → ").slice(-160)}`;

/** `ask` is the placeholder and the handler of the view's text field, if it has one. */
export function draw({ title, count = "", about = "", ask, text = "", empty }, ...content) {
  find("#title").textContent = title;
  find("#count").textContent = count;
  find("#about").textContent = about;
  const form = Object.assign(find("#ask"), { hidden: !ask });
  Object.assign(form.elements.text, { value: text, placeholder: ask?.[0] ?? "", ariaLabel: ask?.[0] ?? "" });
  form.onsubmit = guarded(() => ask[1](form.elements.text.value));
  find("#content").replaceChildren(...(content.length || !empty ? content : [element("p", {}, empty)]));
  find("#content").scrollTop = 0;
}

export function conversation(turn) {
  const said = (className, text) => element("li", { className, dir: "auto" }, text);
  const notes = [
    turn.label && `Labelled ${turn.label}`,
    turn.shop_id && `Shop ${turn.shop_id}`,
    turn.copies && `${counted(turn.copies, "other turn")} like it`,
  ];
  return [
    element("div", { className: "earlier" }, element("ol", { className: "chat" }, ...turn.context.map((each) => said(...each)))),
    element("ol", { className: "chat" }, said("user asked", turn.text)),
    element("p", { className: "hint" }, notes.filter(Boolean).join(" · ")),
  ];
}

export const turnRow = (turn, checked) =>
  element("label", { className: "row" },
    element("input", { type: "checkbox", checked, value: turn.turn_id }),
    line(turn.text, after(turn)),
    turn.reason === "suspect" ? element("small", { className: "suspect" }, `${turn.label}?`) : "");

/** A heading opens each run of examples that the night found alike, and ticks them all. */
export const exampleRows = (turns, toggle) => turns.flatMap((turn, at) => {
  const groupOf = (each) => (each.reason === "suspect" ? "suspect" : each.group);
  const opens = groupOf(turn) !== (at ? groupOf(turns[at - 1]) : null);
  if (!opens || turns.every((each) => groupOf(each) === groupOf(turn))) return [turnRow(turn, false)];
  const end = turns.findIndex((each, later) => later > at && groupOf(each) !== groupOf(turn));
  const run = turns.slice(at, end < 0 ? undefined : end).map((each) => each.turn_id);
  const kind = { suspect: "suspect", null: "others" }[groupOf(turn)] ?? "alike";
  const heading = element("button", { className: "row group", onclick: () => toggle(run) }, `Tick these ${run.length} ${kind}`);
  return [heading, turnRow(turn, false)];
});

export const groupRow = ([main, ...notes], { turns, suspects }, open) =>
  element("button", { className: "row", onclick: guarded(open) }, line(main, ...notes),
    element("small", {}, suspects ? element("span", { className: "suspect" }, `${suspects} suspect · `) : "", counted(turns, "turn")));

export function labelRow(label, undo) {
  const given = `${label.by}, ${new Date(label.time / 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;
  const state = label.undone_by ? `undone by ${label.undone_by}` : `holds ${REACHES[reachOf(label.turn)]}`;
  const row = element("div", { className: label.undone_by ? "row undone" : "row" },
    line(`${label.turn.text} → ${label.intent}`, after(label.turn), `${given} · ${state}`));
  if (label.undone_by) return row;
  row.append(button("Undo", () => undo({ action: label.action, turn_id: label.turn.turn_id })));
  if (label.in_action > 1) row.append(button(`All ${label.in_action}`, () => undo({ action: label.action })));
  return row;
}
