// The staff page: signing in and out, the tabs, and the list of what was not answered.

import { call, element, find, guarded, notify, session } from "./page.js";
import "./staff_chat.js";
import { edit, hasDraft } from "./staff_editor.js";
import { complain, HANDOVER, inBraces, NOUNS, once, read, shop } from "./staff_shop.js";
import { Table } from "./staff_table.js";

const signIn = find("#sign-in");
const tabs = [...document.querySelectorAll("[role=tab]")];
const panelOf = (tab) => tab.getAttribute("aria-controls");
const views = Object.fromEntries(Object.keys(NOUNS).map((name) => [name, new Table(name)]));
views.unanswered = { show: showUnanswered };

async function showUnanswered() {
  const asked = await read(["unanswered"]);
  const items = asked.map(({ intent, turns, blanks, stored_as: name }) =>
    element("li", {},
      element("button", { className: "plain", onclick: once(() => edit("answers", name ?? intent)) }, `${intent} · ${turns.toLocaleString()}`),
      element("small", {}, blanks ? `Its answer was not sent, since nothing filled ${inBraces(blanks)}.` : "It has no answer.")));
  const hadFocus = find("#unanswered :focus");
  find("#unanswered ul").replaceChildren(...(items.length ? items : [element("li", { className: "empty" }, "Nothing so far.")]));
  find("[aria-controls=unanswered] small").textContent = asked.length.toLocaleString();
  if (hadFocus) (find("#unanswered button") ?? find("[aria-controls=unanswered]")).focus();
}

function select(chosen) {
  for (const tab of tabs) {
    Object.assign(tab, { ariaSelected: tab === chosen, tabIndex: tab === chosen ? 0 : -1 });
    find(`#${panelOf(tab)}`).classList.toggle("selected", tab === chosen);
  }
  sessionStorage.tab = panelOf(chosen);
}

function visit(tab) {
  select(tab);
  notify("");
  window.scrollTo(0, 0);
  return views[panelOf(tab)]?.show();
}

/** A wide screen has the trial chat at the side, and no tab for it. */
function selectLastTab() {
  select(tabs.find((tab) => panelOf(tab) === sessionStorage.tab && tab.checkVisibility()) ?? tabs[0]);
}

function moveAmongTabs(event) {
  const shown = tabs.filter((tab) => tab.checkVisibility());
  const at = shown.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % shown.length, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  shown.at(to).focus();
  shown.at(to).click();
}

async function open(name) {
  const overview = await (await call("overview")).json();
  name = overview.shop_id ?? name;
  sessionStorage.key_ = session.key;
  find("#sign-out").hidden = !session.key;
  find("#key-field").hidden = true;
  find("#shop-field").hidden = false;
  if (!name) return askFor("shop");
  if (/^\.\.?$|\//.test(name)) throw new Error("A shop's name cannot have a slash, or be only dots.");
  Object.assign(shop, { name, intents: overview.intents });
  sessionStorage.shop = overview.shop_id ? "" : name;
  document.title = `${name} · askahead`;
  find("h1 span").textContent = name;
  find("#intents").replaceChildren(...[...shop.intents, HANDOVER].map((intent) => new Option(intent)));
  signIn.hidden = true;
  for (const part of ["h1 small", "#sign-out", "main"]) find(part).hidden = false;
  find("#change-shop").hidden = !session.key || overview.shop_id !== null;
  selectLastTab();
  shop.refresh();
}

function askFor(name, problem) {
  signIn.hidden = false;
  complain(signIn, ...(problem ? [problem] : []));
  signIn.elements[name].focus();
}

function refuseEntry(error) {
  const needsKey = !find("#key-field").hidden;
  askFor(needsKey ? "key" : "shop", needsKey && !session.key ? "" : error.message);
}

function leave(...forgotten) {
  for (const name of ["shop", "tab", ...forgotten]) sessionStorage.removeItem(name);
  find("main").hidden = true;
  location.reload();
}

shop.refresh = guarded(() => Promise.all(Object.values(views).map((view) => view.show())));
for (const tab of tabs) Object.assign(tab, { onclick: guarded(() => visit(tab)), onkeydown: moveAmongTabs });
signIn.onsubmit = once(async () => {
  session.key = signIn.elements.key.value.trim() || session.key;
  if (/[^ -~]/.test(session.key)) throw new Error("That key is not valid.");
  await open(signIn.elements.shop.value.trim());
  if (signIn.hidden) find("[aria-selected=true]").focus();
}, refuseEntry);
find("#change-shop").onclick = () => leave();
find("#sign-out").onclick = () => leave("key_");
find("#notice").onclick = () => notify("");
matchMedia("(max-width: 56rem)").onchange = () => shop.name && selectLastTab();
window.onbeforeunload = (event) => {
  if (hasDraft()) event.preventDefault();
};
window.onpageshow = (event) => event.persisted && location.reload(); // it may have been signed out of
// A quick server answers between the two clicks, and the second would land on whatever is there then.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-step]), .button, #notice")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
open(sessionStorage.shop).catch(refuseEntry);
