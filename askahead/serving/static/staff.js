import { button, call, counted, element, find, guarded, notify, session } from "./page.js";

const HANDOVER = "(handover)";
const ROWS_SHOWN = 100;
const state = { shop: sessionStorage.shop ?? "", intents: [], chat: "" };

const ofShop = (...parts) => ["shops", state.shop, ...parts].map(encodeURIComponent).join("/");

// A fact's own line breaks are indented, which tells them from the start of the next fact.
const factsAsText = (facts) =>
  Object.entries(facts).map(([name, value]) => `${name}: ${value.replaceAll("\n", "\n  ")}`).join("\n");

function factsFromText(text) {
  const facts = text.trim().split(/\n(?! {2})/).filter((line) => line.trim()).map((line) => {
    const [, name, value] = line.match(/^([^:\n]+):(.*)$/s) ?? [];
    if (!name) throw new Error(`Write "${line}" as a name, a colon and a value.`);
    return [name.trim(), value.replaceAll("\n  ", "\n").trim()];
  });
  return Object.fromEntries(facts);
}

const TABLES = {
  answers: { asText: (answer) => answer, asBody: (answer) => ({ answer }) },
  products: { asText: factsAsText, asBody: (text) => ({ facts: factsFromText(text) }) },
  orders: { asText: factsAsText, asBody: (text) => ({ facts: factsFromText(text) }) },
};

function edit(table, name, content) {
  const fields = find(`#${table} .editor`).elements;
  fields.name.value = name;
  fields.content.value = content;
  fields.content.focus();
}

async function remove(table, name) {
  if (!confirm(`Delete ${name}?`)) return;
  await call(ofShop(table, name), "DELETE");
  await show(table);
  notify(`Deleted ${name}.`);
}

/** What staff should know about the name that an answer is stored under. */
function noteOn(name, oldAnswers) {
  const old = oldAnswers.find((each) => each.name === name);
  if (old?.in_use) return `This is now the answer to ${old.intent}.`;
  if (old?.intent && old.intent !== "UNK") return `Not used: the intent is now ${old.intent}, which has another answer.`;
  if (old) return "Not used: the bot no longer answers this intent.";
  const isStray = name !== HANDOVER && state.intents.length && !state.intents.includes(name);
  return isStray ? "The bot knows no such intent." : "";
}

async function show(table) {
  const search = find(`#${table} [type=search]`);
  const filter = search ? `?${new URLSearchParams({ containing: search.value, limit: ROWS_SHOWN })}` : "";
  const entries = Object.entries(await (await call(ofShop(table) + filter)).json());
  const oldAnswers = table === "answers" && await (await call(ofShop("old_answers"))).json();
  const rows = entries.map(([name, value]) => {
    const content = TABLES[table].asText(value);
    const note = oldAnswers && noteOn(name, oldAnswers);
    return element("tr", {},
      element("th", {}, name),
      element("td", { dir: "auto" }, content, note ? element("p", { className: "hint" }, note) : ""),
      element("td", { className: "actions" },
        button("Edit", () => edit(table, name, content)),
        button("Delete", () => remove(table, name))));
  });
  if (search && rows.length === ROWS_SHOWN) {
    rows.push(element("tr", {}, element("td", { colSpan: 3, className: "hint" }, `The first ${ROWS_SHOWN} are shown.`)));
  }
  find(`#${table} tbody`).replaceChildren(...rows);
  if (table === "answers") await showUnanswered();
}

async function showUnanswered() {
  const missing = await (await call(ofShop("unanswered"))).json();
  const items = missing.map(({ intent, turns }) =>
    element("li", {}, button(`${intent} · ${turns.toLocaleString()}`, () => edit("answers", intent, ""))));
  find("#unanswered ul").replaceChildren(...(items.length ? items : [element("li", {}, "Nothing so far.")]));
}

function setUpTable(table) {
  const section = find(`#${table}`);
  find(".editor", section).onsubmit = guarded(async ({ target: form }) => {
    const name = form.elements.name.value.trim();
    await call(ofShop(table, name), "PUT", TABLES[table].asBody(form.elements.content.value));
    form.reset();
    await show(table);
    notify(`Saved ${name}.`);
  });
  find(".export", section).onclick = guarded(async () => {
    const href = URL.createObjectURL(await (await call(ofShop(`${table}.csv`))).blob());
    element("a", { href, download: `${table}.csv` }).click();
  });
  find("[type=file]", section).onchange = guarded(async ({ target: input }) => {
    const [file] = input.files;
    input.value = "";
    const { rows } = await (await call(ofShop(`${table}.csv`), "POST", file)).json();
    await show(table);
    notify(`Imported ${counted(rows, "row")} from ${file.name}.`);
  });
  find("[type=search]", section)?.addEventListener("input", guarded(() => show(table)));
}

function say(className, ...content) {
  const turns = find("#try ol");
  turns.append(element("li", { className, dir: "auto" }, ...content));
  turns.scrollTop = turns.scrollHeight;
}

async function send({ target: form }) {
  const given = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  const message = { text: "", ...given, shop_id: state.shop, conversation_id: state.chat, trial: true };
  const reply = await (await call("chat", "POST", message)).json();
  form.elements.text.value = "";
  const otherwise = reply.action === "suggest" ? "Did you mean one of these?" : "A person would take over here.";
  const lacks = reply.missing.length ? `; its answer lacks ${reply.missing.join(", ")}` : "";
  const sureness = reply.fixed ? "by a reviewer's label" : `${Math.round(100 * reply.score)}%`;
  const understood = reply.intent === "UNK" ? "not understood" : `${reply.intent}, ${sureness}`;
  say("user", message.text);
  say("bot", element("span", {}, reply.answer ?? otherwise),
    ...reply.suggestions.map((each) => button(each.intent, () => say("bot", each.answer))),
    element("small", {}, understood + lacks));
}

function restartChat() {
  state.chat = `trial-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
  find("#try ol").replaceChildren();
}

async function open() {
  find("main").hidden = true;
  const overview = await (await call("overview")).json();
  Object.assign(state, { shop: overview.shop_id ?? state.shop, intents: overview.intents });
  Object.assign(sessionStorage, { key_: session.key, shop: state.shop });
  Object.assign(find("[name=shop]"), { value: state.shop, readOnly: overview.shop_id !== null });
  find("#key-field").hidden = !session.key;
  if (!state.shop) return notify("Enter your shop's name.");
  find("#intents").replaceChildren(...[...state.intents, HANDOVER].map((value) => element("option", { value })));
  await Promise.all(Object.keys(TABLES).map(show));
  restartChat();
  notify("");
  find("main").hidden = false;
}

Object.keys(TABLES).forEach(setUpTable);
find("#try form").onsubmit = guarded(send);
find("#restart").onclick = restartChat;
find("#sign-in").onsubmit = guarded(({ target: { elements } }) => {
  session.key = elements.key.value.trim() || session.key;
  state.shop = elements.shop.value.trim();
  return open();
});
guarded(open)();
