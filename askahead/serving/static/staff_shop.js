// The open shop. It is set once: another shop takes a new page load, which no draft survives.

import { call, find, notify } from "./page.js";

export const HANDOVER = "(handover)";
export const NOUNS = { answers: "answer", products: "product", orders: "order" };
export const shop = { name: "", intents: [], headings: {}, refresh: async () => {} };

/** The path of something in the open shop. */
export const inShop = (parts, query = {}) =>
  `${["shops", shop.name, ...parts].map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`;

export const read = async (parts, query) => (await call(inShop(parts, query))).json();

/** A row as it is stored now, or undefined. */
export const currentRow = async (table, id) => (await read(["tables", table], { id })).rows[0];

/** The heading of an answer's text, as the shop spelt it. */
export const answerHeading = (headings) => headings.find((each) => /^[\s_-]*answer[\s_-]*$/i.test(each)) ?? "answer";

export const inBraces = (blanks) => blanks.map((blank) => (/[{}]/.test(blank) ? blank : `{${blank}}`)).join(", ");

/** Shows a problem within a form, or hides the one that is there. */
export function complain(form, ...content) {
  const problem = find(".problem", form);
  problem.replaceChildren(...content);
  problem.hidden = !content.length;
  return problem;
}

/** A handler that ignores events while it is at work, and reports what goes wrong. */
export function once(work, report = (error) => notify(error.message, true)) {
  let isBusy = false;
  return async (event) => {
    event?.preventDefault();
    if (isBusy) return;
    const control = event?.submitter ?? event?.currentTarget;
    isBusy = true;
    control?.setAttribute("aria-disabled", true); // `disabled` would drop the keyboard's focus
    try {
      await work(event);
    } catch (error) {
      report(error);
    } finally {
      isBusy = false;
      control?.removeAttribute("aria-disabled");
    }
  };
}
