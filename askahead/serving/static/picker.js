// The choice of an intent: the likeliest by their keys, and any other by its name.

import { element, find, guarded } from "./page.js";

const MATCHES_SHOWN = 7;
const input = find("#search input");
const state = { intents: [], choose: null, selected: 0 };

const bare = (name) => name.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, "");

const noteOn = (choice) => (choice.is_new ? "new intent" : choice.score == null ? "" : `${Math.round(100 * choice.score)}%`);

function option(choice, properties, ...prefix) {
  const onclick = guarded(() => state.choose(choice));
  return element("button", { type: "button", className: "choice", onclick, ...properties },
    ...prefix, element("span", { dir: "auto" }, choice.intent), element("small", {}, noteOn(choice)));
}

/** The intents that hold every typed word, and then the typed name, unless an intent is like it. */
function matches() {
  const typed = input.value.trim();
  if (!typed) return [];
  const words = typed.split(/[\s_-]+/).map(bare);
  const found = state.intents
    .filter((intent) => words.every((word) => bare(intent).includes(word)))
    .sort((a, b) => bare(a).length - bare(b).length)
    .slice(0, MATCHES_SHOWN);
  const isNew = !found.some((intent) => bare(intent) === bare(typed));
  return [...found.map((intent) => ({ intent })), ...(isNew ? [{ intent: typed, is_new: true }] : [])];
}

function showMatches(step = 0) {
  const found = matches();
  state.selected = step && found.length ? (state.selected + step + found.length) % found.length : 0;
  find("#matches").replaceChildren(...found.map((choice, at) =>
    option(choice, { id: `match-${at}`, role: "option", tabIndex: -1, ariaSelected: at === state.selected })));
  input.setAttribute("aria-activedescendant", found.length ? `match-${state.selected}` : "");
  input.ariaExpanded = find("#choices").hidden = found.length > 0;
  find("#matches").hidden = !found.length;
}

export function clearSearch() {
  input.value = "";
  showMatches();
}

export function offer({ choices, intents }, choose) {
  Object.assign(state, { intents, choose });
  find('[data-key="0"] small').textContent = noteOn(choices.at(-1)); // UNK has a key of its own
  find("#choices").replaceChildren(...choices.slice(0, -1).map((choice, at) => {
    const made = option(choice, {}, element("kbd", {}, at + 1));
    made.dataset.key = at + 1;
    return made;
  }));
  clearSearch();
}

input.oninput = () => showMatches();
input.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || event.isComposing) return;
  event.preventDefault();
  showMatches(step);
};
find("#search").onsubmit = guarded(() => find(`#match-${state.selected}`)?.click());
