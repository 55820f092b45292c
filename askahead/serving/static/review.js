import { call, counted, element, find, guarded, notify, session } from "./page.js";
import { clearSearch, offer } from "./picker.js";
import { REACHES, REASONS, conversation, draw, exampleRows, groupRow, labelRow, reachOf, turnRow } from "./review_views.js";

const DOUBLE_PRESS_MS = 350;
const TIMEOUT_MS = 20_000;
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const state = { tab: newId(), name: sessionStorage.reviewer ?? "", busy: false, actedAt: -Infinity, undos: [], sheet: {} };
const control = (key) => find(`[data-key="${CSS.escape(key)}"]`);

async function post(route, body, options = { signal: AbortSignal.timeout(TIMEOUT_MS) }) {
  const path = `review/${encodeURIComponent(find("#model").value)}/${route}`;
  const response = await call(path, "POST", { tab: state.tab, name: state.name, ...body }, options);
  return response.status === 204 ? null : response.json();
}

/** One step at a time, so that no key lands on a turn that is not on the screen yet. */
const alone = (work) => async (...given) => {
  if (state.busy) return;
  state.busy = find("main").ariaBusy = true;
  try {
    await work(...given);
  } finally {
    state.busy = find("main").ariaBusy = false;
  }
};

/** The second of two quick presses would hit the next turn, which nobody has read. */
const once = (work) => alone(async (...given) => {
  if (performance.now() - state.actedAt < DOUBLE_PRESS_MS) return;
  state.actedAt = performance.now();
  await work(...given);
});

// A sheet is what the picker labels: one `turn`, a typed `text`, or the ticked rows of a list.
function present(key, sheet = {}) {
  const { turn, text, turns = [] } = (state.sheet = sheet);
  for (const each of document.querySelectorAll("nav button")) each.ariaCurrent = each.dataset.key === key;
  find("#picker").hidden = !turns.length;
  control("s").hidden = !turn || Boolean(text);
  control("c").hidden = !turn?.cluster;
  control("a").hidden = Boolean(turn);
  find("#reach").hidden = !turn;
  control("e").checked = turn?.reach === "everywhere";
  window.scrollTo(0, 0);
  if (turns.length) offer(sheet, choose);
  showChoice();
  (find("#content :is(input, button.row)") ?? find("#view")).focus({ preventScroll: true });
}

const ticked = () => [...document.querySelectorAll("#content :checked")].map((box) => box.value);

function toggle(turnIds) {
  const boxes = [...document.querySelectorAll("#content input")].filter((box) => turnIds.includes(box.value));
  const checked = boxes.some((box) => !box.checked);
  for (const box of boxes) box.checked = checked;
  showChoice();
}

function showChoice() {
  const { turn, turns = [], total } = state.sheet;
  if (turn) {
    const reach = control("e").checked ? "everywhere" : turn.reach === "everywhere" ? "context" : turn.reach;
    find("#reach p").textContent = `The bot will follow the label ${REACHES[reachOf(turn, reach)]}.`;
  } else if (turns.length) {
    const more = total > turns.length ? `, of ${total.toLocaleString()} in all` : "";
    find("#count").textContent = `${ticked().length} of ${turns.length} ticked${more}`;
  }
}

async function queue(turn_id) {
  const sheet = await post("next", { turn_id });
  const [turn] = sheet.turns;
  const [title, about] = turn ? REASONS[turn.reason] : ["Queue"];
  const empty = sheet.waiting ? "You skipped the turns that are left, or other reviewers have them." : "Nothing waits for review.";
  draw({ title, about, count: `${sheet.waiting.toLocaleString()} waiting`, empty }, ...(turn ? conversation(turn) : []));
  present("q", { ...sheet, turn, next: queue, again: () => queue(turn.turn_id) });
}

async function topics() {
  const rows = (await post("topics")).map((group) => groupRow(group.examples, group, alone(() => topic(group.name))));
  draw({ title: "New topics", empty: "The last night found no new topic that is still unlabelled." }, ...rows);
  present("t");
}

async function topic(cluster) {
  const sheet = await post("topic", { cluster });
  const about = "Untick the turns that do not belong, with ↑ ↓ and Space. Then choose an intent, or name a new one.";
  draw({ title: "New topic", about, empty: "Other reviewers have its turns." }, ...sheet.turns.map((turn) => turnRow(turn, true)));
  present("t", { ...sheet, next: queue, again: () => topic(cluster) });
}

async function intents(text = "") {
  const groups = await post("intents");
  const suspects = groups.reduce((sum, group) => sum + group.suspects, 0);
  const rows = groups.filter(({ name }) => name.toLowerCase().includes(text.trim().toLowerCase()))
    .map((group) => groupRow([group.name], group, alone(() => examples(group.name))));
  if (suspects && !text) rows.unshift(groupRow(["All suspect labels"], { turns: suspects }, alone(() => examples(null))));
  const about = "Open one to move some of its examples to another intent, or to a new one.";
  draw({ title: "Intents", about, text, ask: ["Find an intent", alone(intents)], empty: "No intent matches." }, ...rows);
  present("i");
}

async function examples(intent, text = "") {
  const sheet = await post("examples", { intent, text });
  const about = "Tick the turns to relabel, with ↑ ↓ and Space. Then choose an intent, or name a new one.";
  const ask = ["Only turns that contain…", alone((typed) => examples(intent, typed))];
  draw({ title: intent ?? "Suspect labels", about, text, ask, empty: "No examples." }, ...exampleRows(sheet.turns, toggle));
  const again = () => examples(intent, text);
  present("i", { ...sheet, next: again, again });
}

async function labels(text = "") {
  const undo = once(async (which) => {
    notify(`Undid ${counted(await post("undo", which), "label")}.`);
    await labels(text);
  });
  const rows = (await post("labels", { text })).map((label) => labelRow(label, undo));
  const ask = ["Find a text, intent or name", alone(labels)];
  draw({ title: "Labels", about: "The newest 100, from this page and from files.", text, ask, empty: "None." }, ...rows);
  present("l");
}

async function fix(text = "") {
  const sheet = text.trim() ? await post("typed", { text }) : { turns: [] };
  const [turn] = sheet.turns;
  const about = "Type what the bot gets wrong, and label it. The bot follows within seconds.";
  draw({ title: "Fix a text", about, text, ask: ["What the user says", alone(fix)] }, ...(turn ? conversation(turn) : []));
  present("f", { ...sheet, turn, text, next: fix, again: () => fix(text) });
  if (!turn) find("#ask input").focus();
}

/** Goes on after a saved step. If that fails, the turn must not stay up to be labelled again. */
async function moveOn(message, undo) {
  state.undos.push(undo);
  control("z").disabled = false;
  notify(message);
  await state.sheet.next().catch((error) => {
    draw({ title: "Saved", empty: "Press Q to go on." });
    present("q");
    throw new Error(`${message} ${error.message}`);
  });
}

const choose = once(async ({ intent, is_new }) => {
  const { turn, text, again } = state.sheet;
  const turn_ids = text ? [] : turn ? [turn.turn_id] : ticked();
  if (!turn && !turn_ids.length) throw new Error("Tick some turns first.");
  const isChanged = turn && control("e").checked !== (turn.reach === "everywhere");
  const body = { intent, is_new, turn_ids, text, everywhere: isChanged ? control("e").checked : null };
  // A retry keeps its id, so it counts once if only the reply was lost. Another choice is no retry.
  if (state.sheet.tried !== JSON.stringify(body)) Object.assign(state.sheet, { action: newId(), tried: JSON.stringify(body) });
  const { action } = state.sheet;
  const saved = await post("label", { ...body, action }).catch((error) => {
    throw new Error(`Not saved. ${error.message.replace(/^\w+: (.)/, (_, first) => first.toUpperCase())}`);
  });
  const what = turn ? `“${turn.text.length > 40 ? `${turn.text.slice(0, 40)}…` : turn.text}”` : counted(turn_ids.length, "turn");
  const news = is_new && saved === intent ? " Shops can now write an answer to it." : "";
  await moveOn(`Labelled ${what} as ${saved}.${news}`, () => post("undo", { action }).then(again));
});

const visit = (view) => alone(() => view().then(() => notify("")));
const ACTIONS = {
  q: visit(queue), t: visit(topics), i: visit(intents), l: visit(labels), f: visit(fix),
  0: () => choose({ intent: "UNK" }),
  c: alone(() => topic(state.sheet.turn.cluster)),
  s: once(async () => {
    await post("skip", { turn_id: state.sheet.turn.turn_id });
    await moveOn("Skipped.", state.sheet.again);
  }),
  z: once(async () => {
    await state.undos.at(-1)();
    state.undos.pop();
    control("z").disabled = !state.undos.length;
    notify("Undone.");
  }),
  a: () => toggle(state.sheet.turns.map((turn) => turn.turn_id)),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || find("main").hidden) return;
  if (event.key === "Escape") return clearSearch(), find("#view").focus();
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if (event.target.matches("input:not([type=checkbox]), select")) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const rows = [...document.querySelectorAll("#content :is(input, button)")];
  // By its place, where a keyboard's layout has other signs on a key.
  const key = /^[a-z0-9/]$/i.test(event.key) ? event.key.toLowerCase() : event.code.replace(/^(Key|Digit)/, "").toLowerCase();
  const target = key === "/" ? find(find("#picker").hidden ? "#ask input" : "#search input") : control(key);
  if (step && rows.length) (rows[rows.indexOf(event.target) + step] ?? (step < 0 ? find("#ask input") : null))?.focus();
  else if (!target?.checkVisibility()) return;
  else if (key === "/") target.focus();
  else if (!event.repeat) target.click();
  event.preventDefault();
}

async function open() {
  for (const part of ["main", "nav", "#who"]) find(part).hidden = true;
  const models = await call("review").then((response) => response.json(), (error) => {
    find("#key-field").hidden = false;
    signIn();
    throw new Error(error.message.replace(/^Authorization: r/, "R"));
  });
  if (!state.name) return signIn();
  Object.assign(sessionStorage, { key_: session.key, reviewer: state.name });
  find("#model").replaceChildren(...models.map((name) => element("option", {}, name)));
  find("#model").hidden = models.length < 2;
  find("#who").textContent = state.name;
  notify("");
  await queue().finally(() => {
    find("#sign-in").hidden = true;
    for (const part of ["main", "nav", "#who"]) find(part).hidden = false;
  });
  find("#view").focus();
}

function signIn() {
  const form = Object.assign(find("#sign-in"), { hidden: false });
  form.elements.name.value = state.name;
  form.elements[find("#key-field").hidden ? "name" : "key"].focus();
}

for (const [key, work] of Object.entries(ACTIONS)) control(key).onclick = guarded(() => work());
document.onkeydown = onKey;
find("main").onchange = showChoice;
find("#who").onclick = signIn;
find("#model").onchange = guarded(() => {
  state.undos = [];
  control("z").disabled = true;
  draw({ title: "Queue" });
  present("q");
  return queue();
});
find("#sign-in").onsubmit = guarded(({ target: { elements } }) => {
  session.key = elements.key.value.trim() || session.key;
  state.name = elements.name.value.trim();
  return open();
});
window.onpagehide = () => find("main").hidden || post("release", {}, { keepalive: true }).catch(() => {});
draw({ title: "Queue" });
present("q");
guarded(open)();
