// The chat in which staff try the bot.

import { button, call, element, find } from "./page.js";
import { inBraces, once, shop } from "./staff_shop.js";

const [turns, form] = [find("#try ol"), find("#try form")];
let conversation;

function say(className, ...content) {
  turns.append(element("li", { className, dir: "auto" }, ...content));
  turns.scrollTop = turns.scrollHeight;
}

/** Why the customer would not get the intent's answer. */
function notes({ not_found: notFound, missing, action, intent }) {
  const found = Object.entries(notFound).map(([kind, id]) => `The ${kind} ${id} does not exist in ${shop.name}.`);
  if (missing.length && !found.length) found.push(`The answer was not sent, since nothing fills ${inBraces(missing)}.`);
  if (!missing.length && action !== "answer" && intent !== "UNK") found.push(`${shop.name} has no answer to ${intent}.`);
  return found.map((note) => element("small", { className: "note" }, note));
}

async function send() {
  const given = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  if (!given.text) return;
  const message = { ...given, shop_id: shop.name, conversation_id: conversation, trial: true };
  const reply = await (await call("chat", "POST", message)).json();
  if (form.elements.text.value === message.text) form.elements.text.value = "";
  if (message.conversation_id !== conversation) return;
  const otherwise = reply.action === "suggest" ? "Did you mean one of these?" : "A person would take over here.";
  const sureness = reply.fixed ? "by a reviewer's label" : `${Math.round(100 * reply.score)}%`;
  say("user", message.text);
  say("bot", element("span", {}, reply.answer ?? otherwise),
    ...reply.suggestions.map((each) => button(each.intent, () => say("bot", each.answer))),
    element("small", {}, reply.intent === "UNK" ? "not understood" : `${reply.intent}, ${sureness}`),
    ...notes(reply));
}

function restart() {
  conversation = `trial-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
  turns.replaceChildren();
}

form.onsubmit = once(send);
find("#restart").onclick = restart;
restart();
