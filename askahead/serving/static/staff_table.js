// One tab of the staff page: a table's search, its page of rows, and its import and export.

import { call, counted, element, find, guarded, notify } from "./page.js";
import { edit } from "./staff_editor.js";
import { preview } from "./staff_import.js";
import { answerHeading, HANDOVER, inBraces, inShop, NOUNS, once, read, shop } from "./staff_shop.js";

const ROWS_A_PAGE = 20;
const FACTS_SHOWN = 6;
const TYPING_PAUSE_MS = 150;

/** What staff should know about the name that an answer is stored under. */
function noteOn(name, oldAnswers) {
  const old = oldAnswers.find((each) => each.name === name);
  if (old?.in_use) return `This is now the answer to ${old.intent}.`;
  if (old?.intent && old.intent !== "UNK") return `Not used: the intent is now ${old.intent}, which has another answer.`;
  if (old) return "Not used: the bot no longer answers this intent.";
  const isStray = name !== HANDOVER && shop.intents.length && !shop.intents.includes(name);
  return isStray ? "The bot knows no such intent." : "";
}

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

/** A row's first facts, and among them those that the search has found. */
function factList(facts, headings, search) {
  const filled = headings.filter((heading) => facts.get(heading)?.trim());
  const words = folded(search).match(/\S+/g) ?? [];
  const found = filled.filter((heading) => words.some((word) => folded(facts.get(heading)).includes(word)));
  const shown = [...new Set([...found, ...filled])].slice(0, FACTS_SHOWN);
  const pairs = filled.filter((heading) => shown.includes(heading)).map((heading) =>
    element("div", {}, element("dt", { dir: "auto" }, heading), element("dd", { dir: "auto" }, facts.get(heading))));
  const more = filled.length - shown.length;
  return [element("dl", {}, ...pairs), more ? element("small", {}, `and ${counted(more, "more fact")}`) : ""];
}

export class Table {
  offset = 0;
  total = 0;
  #newest = 0;

  constructor(name) {
    Object.assign(this, { name, noun: NOUNS[name], panel: find(`#${name}`) });
    this.panel.append(find("#table").content.cloneNode(true));
    this.search = Object.assign(this.#find("[type=search]"), { placeholder: `Search ${name}`, ariaLabel: `Search ${name}` });
    let pause;
    this.search.oninput = () => {
      clearTimeout(pause);
      pause = setTimeout(guarded(() => this.show(0)), TYPING_PAUSE_MS);
    };
    Object.assign(this.#find(".add"), { textContent: `Add ${this.noun}`, onclick: once(() => edit(name)) });
    Object.assign(this.#find("[type=file]"), { ariaLabel: `Import ${name}` }).onchange = guarded(({ target: input }) => {
      const [file] = input.files;
      input.value = "";
      return file && preview(name, file);
    });
    for (const button of this.panel.querySelectorAll("[data-format]")) {
      button.onclick = once(() => this.#export(button.dataset.format));
    }
    for (const button of this.panel.querySelectorAll("[data-step]")) {
      button.onclick = guarded(() => this.#turnTo(this.offset + button.dataset.step * ROWS_A_PAGE));
    }
    this.#find(".pager input").onchange = guarded(({ target }) => this.#turnTo((Math.floor(target.value) - 1) * ROWS_A_PAGE));
  }

  #find = (selector) => find(selector, this.panel);
  #lastOffset = () => Math.max(0, Math.ceil(this.total / ROWS_A_PAGE) - 1) * ROWS_A_PAGE;

  async #turnTo(offset) {
    await this.show(Math.max(0, Math.min(offset, this.#lastOffset())));
    window.scrollTo(0, 0);
  }

  async show(offset = this.offset) {
    const [asked, search] = [++this.#newest, this.search.value.trim()];
    this.offset = offset;
    const [page, oldAnswers, everything] = await Promise.all([
      read(["tables", this.name], { search, offset, limit: ROWS_A_PAGE }),
      this.name === "answers" && read(["old_answers"]),
      search && read(["tables", this.name], { limit: 1 }),
    ]);
    if (asked !== this.#newest) return; // a slow reply must not replace a later one
    this.total = page.total;
    if (offset > this.#lastOffset()) return this.show(this.#lastOffset());
    shop.headings[this.name] = page.headings;
    find(`[aria-controls=${this.name}] small`).textContent = (everything || page).total.toLocaleString();
    const nothing = search ? `No ${this.noun} matches "${search}".` : `${shop.name} has no ${this.name} yet. Add one, or import a workbook or a CSV file.`;
    const rows = page.rows.map((row) => this.#row(row, page.headings, search, oldAnswers));
    const focused = this.#find(".rows :focus")?.ariaLabel;
    this.#find(".rows").replaceChildren(...(rows.length ? rows : [element("li", { className: "empty" }, nothing)]));
    if (focused) ([...this.panel.querySelectorAll(".rows button")].find((each) => each.ariaLabel === focused) ?? this.#find(".add")).focus();
    this.#showPager(rows.length);
  }

  #showPager(count) {
    const [first, last, total] = [this.offset + 1, this.offset + count, this.total].map((each) => each.toLocaleString());
    this.#find(".pager").hidden = this.total <= ROWS_A_PAGE;
    this.#find(".pager span").textContent = `${first}–${last} of ${total}`;
    Object.assign(this.#find(".pager input"), { value: this.offset / ROWS_A_PAGE + 1, max: this.#lastOffset() / ROWS_A_PAGE + 1 });
    this.#find("[data-step='-1']").ariaDisabled = this.offset === 0;
    this.#find("[data-step='1']").ariaDisabled = this.offset === this.#lastOffset();
  }

  #row(row, headings, search, oldAnswers) {
    const [facts, content] = [new Map(Object.entries(row.facts)), []];
    if (oldAnswers) {
      const blanks = row.unknown_blanks.length ? `Not sent: no fact fills ${inBraces(row.unknown_blanks)}.` : "";
      const notes = [noteOn(row.id, oldAnswers), blanks].filter(Boolean);
      content.push(element("p", { className: "text", dir: "auto" }, facts.get(answerHeading(headings))));
      content.push(...notes.map((note) => element("p", { className: "hint note" }, note)));
      facts.delete(answerHeading(headings));
    }
    const action = (label, work) =>
      element("button", { className: "plain", ariaLabel: `${label} ${row.id}`, onclick: once(work) }, label);
    return element("li", {},
      element("strong", { dir: "auto" }, row.id),
      element("div", { className: "facts" }, ...content, ...factList(facts, headings, search)),
      element("div", { className: "actions" }, action("Edit", () => edit(this.name, row.id)), action("Delete", () => this.#remove(row))));
  }

  async #remove({ id, version }) {
    if (!confirm(`Delete the ${this.noun} ${id} from ${shop.name}?`)) return;
    try {
      await call(inShop([this.name, id]), "DELETE", undefined, { headers: { "If-Match": `"${version}"` } });
      notify(`Deleted ${id}.`);
    } catch (error) {
      if (error.status === 412) notify(`Not deleted: someone has changed ${id}. The list now shows their version.`, true);
      else if (error.status === 404) notify(`Someone has already deleted ${id}.`);
      else throw error;
    }
    shop.refresh();
  }

  async #export(format) {
    notify(`Preparing the ${this.name}…`);
    const href = URL.createObjectURL(await (await call(inShop([`${this.name}.${format}`]))).blob());
    const download = `${shop.name}-${this.name}.${format}`;
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    notify(`Exported ${download}.`);
  }
}
