// The form in which one answer, product or order is written. It overwrites nothing unseen.

import { call, element, find, notify } from "./page.js";
import { answerHeading, complain, inBraces, inShop, NOUNS, once, read, shop } from "./staff_shop.js";

const EMPTY_FIELDS_SHOWN = 30;
const [dialog, form] = [find("#editor"), find("#editor form")];
const [idField, submit] = [form.elements.row, find(".submit", form)];

/** The table, its headings, and the row as it was read, which is undefined for a new one. */
let draft;

const factsOf = (row) => new Map(Object.entries(row?.facts ?? {}));
const asTyped = (text = "") => text.replace(/\r\n?/g, "\n"); // what a text box makes of a text
const isAnswer = (heading) => draft.table === "answers" && heading === answerHeading(draft.headings);

function field(heading, text = "", note = "") {
  const box = element("textarea", { rows: 1, maxLength: 20_000, dir: "auto", value: text, required: isAnswer(heading) });
  const name = element("input", { value: heading ?? "", maxLength: 200, hidden: heading !== undefined, ariaLabel: "Name of the fact", placeholder: "Name, such as Price" });
  name.setAttribute("list", "headings");
  const parts = heading === undefined
    ? element("div", { className: "pair" }, name, Object.assign(box, { ariaLabel: "Value of the fact", placeholder: "Value" }))
    : element("label", {}, isAnswer(heading) ? "Answer" : heading, name, box);
  if (heading !== undefined) box.id = parts.htmlFor = `fact-${crypto.getRandomValues(new Uint32Array(1))}`;
  return element("div", { className: isAnswer(heading) ? "field answer" : "field" }, parts, note && element("p", { className: "hint note" }, note));
}

function showFields(facts, notes = new Map()) {
  const first = draft.table === "answers" ? [answerHeading(draft.headings)] : [];
  const offered = draft.headings.filter((heading, at) => at < EMPTY_FIELDS_SHOWN || facts.has(heading));
  const headings = new Set([...first, ...offered, ...facts.keys(), ...notes.keys()]);
  find("#fields").replaceChildren(...[...headings].map((heading) => field(heading, facts.get(heading), notes.get(heading))));
  if (!headings.size) find("#fields").append(field());
}

const typedPairs = () => [...form.querySelectorAll(".field")]
  .map((each) => [find("input", each).value.trim(), find("textarea", each).value])
  .filter(([, text]) => text.trim());

/** The facts to save. One that was not touched stays exactly as it is stored. */
function typedFacts() {
  const [pairs, stored] = [typedPairs(), factsOf(draft.row)];
  if (pairs.some(([heading]) => !heading)) throw new Error("Give each fact a name.");
  if (new Map(pairs).size < pairs.length) throw new Error("Two facts have the same name.");
  return new Map(pairs.map(([heading, text]) => [heading, text === asTyped(stored.get(heading)) ? stored.get(heading) : text.trim()]));
}

const snapshot = () => JSON.stringify([idField.value, typedPairs()]);
export const hasDraft = () => dialog.open && snapshot() !== draft.untouched;

function showBlanks() {
  const blanks = ["products", "orders"].flatMap((table) =>
    ["id", ...(shop.headings[table] ?? [])].map((heading) => `{${NOUNS[table]}.${heading}}`));
  find("#blanks select").replaceChildren(new Option("Insert a blank…", ""), ...[...new Set(blanks)].map((blank) => new Option(blank)));
}

/** Opens the form on a row as it is stored now. With no such row, it is for a new one. */
export async function edit(table, id = "") {
  const page = await read(["tables", table], id ? { id } : { limit: 1 });
  draft = { table, headings: page.headings, row: id ? page.rows[0] : undefined };
  const noun = NOUNS[table];
  find("#editor-title").textContent = draft.row ? `Edit ${id} in ${shop.name}` : `New ${noun} in ${shop.name}`;
  find("#id-field span").textContent = { answers: "Intent", products: "Product id", orders: "Order id" }[table];
  find("#id-field").hidden = Boolean(draft.row); // a row keeps its id, so it cannot land on another
  idField.value = id;
  idField.setAttribute("list", table === "answers" ? "intents" : "");
  find("#headings").replaceChildren(...page.headings.map((heading) => new Option(heading)));
  find("#blanks").hidden = table !== "answers";
  find("#add-fact").hidden = table === "answers";
  submit.textContent = `Save ${noun}`;
  showFields(factsOf(draft.row));
  showBlanks();
  complain(form);
  notify("");
  draft.untouched = snapshot();
  dialog.showModal();
  (id ? find("textarea", form) : idField).focus();
}

async function save() {
  const [{ table, row }, id, facts] = [draft, idField.value.trim(), typedFacts()];
  if (!id) throw new Error(`Fill in the ${find("#id-field span").textContent.toLowerCase()}.`);
  let body = { facts: Object.fromEntries(facts) };
  if (table === "answers") {
    const { [answerHeading(draft.headings)]: answer, ...notes } = body.facts;
    if (!answer) throw new Error("An answer cannot be only spaces. Write one, or cancel.");
    body = { answer, notes };
  }
  const headers = row ? { "If-Match": `"${row.version}"` } : { "If-None-Match": "*" };
  let response;
  try {
    response = await call(inShop([table, id]), "PUT", body, { headers });
  } catch (error) {
    if (error.status !== 412) throw error;
    return row ? showColleaguesWork(id, facts) : showTaken(id, facts);
  }
  dialog.close();
  const blanks = response.headers.get("Unknown-Blanks")?.split(", ").map(decodeURIComponent);
  const warning = blanks && `Saved ${id}, but no fact fills ${inBraces(blanks)}, so the bot will not send it yet.`;
  notify(warning ?? `Saved ${id}.`, Boolean(warning));
  shop.refresh();
}

function showTaken(id, mine) {
  const compare = element("button", { type: "button", className: "plain", onclick: once(() => showColleaguesWork(id, mine), report) }, "Compare with it");
  complain(form, `Not saved: the ${NOUNS[draft.table]} ${id} already exists.`, compare).focus();
}

/** Keeps what was typed, takes what only a colleague has changed, and points out each clash. */
async function showColleaguesWork(id, mine) {
  const page = await read(["tables", draft.table], { id });
  const [row] = page.rows;
  const [base, theirs, notes] = [factsOf(draft.row), factsOf(row), new Map()];
  let hasClash = false;
  for (const heading of row ? new Set([...base.keys(), ...theirs.keys()]) : []) {
    const [was, now, typed] = [base, theirs, mine].map((facts) => facts.get(heading)?.trim() ?? "");
    if (now === was || now === typed) continue;
    if (typed === was) mine.set(heading, theirs.get(heading) ?? "");
    else hasClash = true;
    notes.set(heading, typed === was ? "Taken from the saved version." : `The saved version has: ${now || "nothing"}`);
  }
  const why = draft.row ? `Not saved: someone has changed ${id} since you opened it.` : `${id} already exists.`;
  Object.assign(draft, { row, headings: page.headings });
  idField.value = id;
  find("#id-field").hidden = Boolean(row);
  showFields(mine, notes);
  submit.textContent = hasClash ? "Replace the saved version" : `Save ${NOUNS[draft.table]}`;
  const gone = `Not saved: someone has deleted ${id}. Save again to bring it back.`;
  complain(form, row ? `${why} The differences are marked above.` : gone).focus();
}

function report(error) {
  complain(form, error.message);
}

function cancel(event) {
  event.preventDefault();
  if (!hasDraft() || confirm("Discard what you have typed?")) dialog.close();
}

form.onsubmit = once(save, report);
dialog.oncancel = find(".cancel", form).onclick = cancel;
form.onkeydown = (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit(submit);
};
find("#add-fact").onclick = () => find("input", find("#fields").appendChild(field())).focus();
find("#blanks select").onchange = ({ target: select }) => {
  const box = find(".answer textarea", form);
  box.setRangeText(select.value, box.selectionStart, box.selectionEnd, "end");
  select.value = "";
  box.focus();
};
