// The preview of an import. The file is sent again to confirm it, so the server keeps nothing.

import { call, counted, element, find, notify } from "./page.js";
import { complain, inShop, NOUNS, once, shop } from "./staff_shop.js";

const MAX_MEGABYTES = 50;
const CELLS_SHOWN = 8;
const [dialog, form] = [find("#import"), find("#import form")];
const [submit, cancel] = [find(".submit", form), find(".cancel", form)];

/** The table, the file, and the digest of the changes that are on screen. */
let pending;
let newest = 0;
let isImporting = false;

const offer = (name, isShown) => Object.assign(form.elements[name].closest("label"), { hidden: !isShown });
const line = (text, className = "") => element("p", { className }, text);

async function send(query) {
  const choices = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const path = inShop([`${pending.table}.${pending.format}`], { ...choices, ...query });
  return (await call(path, "POST", pending.file)).json();
}

function example({ id, is_new: isNew, cells }) {
  const shown = cells.slice(0, CELLS_SHOWN).map(({ heading, before, after }) =>
    element("p", { className: "text", dir: "auto" }, element("small", {}, `${heading}: `),
      ...(before ? [element("del", {}, before), " → "] : []), after ? element("ins", {}, after) : "(erased)"));
  const more = cells.length - shown.length;
  return element("li", {},
    element("strong", { dir: "auto" }, id, isNew ? element("small", {}, " new") : ""),
    element("div", {}, ...shown, more ? element("small", {}, `and ${more} more`) : ""));
}

function totals({ added, changed, unchanged }) {
  return Object.entries({ new: added, changed, unchanged }).map(([how, count]) => `${count.toLocaleString()} ${how}`).join(", ");
}

function summary(report) {
  const [{ table }, count] = [pending, report.added + report.changed];
  const changed = Object.entries(report.changed_columns).map(([heading, rows]) => `${heading} (${counted(rows, "row")})`);
  return [
    element("p", {}, element("strong", {}, `${counted(report.rows, NOUNS[table])}: ${totals(report)}.`)),
    ...report.warnings.map((warning) => line(warning, "warning")),
    changed.length ? line(`Changes to: ${changed.join(", ")}.`) : "",
    report.new_columns.length ? line(`New columns: ${report.new_columns.join(", ")}.`) : "",
    report.skipped ? line(`Left out${table === "answers" ? " for having no answer" : ""}: ${counted(report.skipped, "row")}.`) : "",
    line(`${report.sheet ? `From the sheet "${report.sheet}". ` : ""}Rows and columns that the file lacks stay as they are.`, "hint"),
    count > report.examples.length ? line(`${report.examples.length} of the ${count.toLocaleString()} rows are shown below.`, "hint") : "",
  ];
}

function show(report) {
  const count = report.added + report.changed;
  Object.assign(pending, { digest: report.digest, warnings: report.warnings });
  find("#summary").replaceChildren(...summary(report));
  find("#examples").replaceChildren(...report.examples.map(example));
  const emptied = report.kept + report.erased;
  find("span", offer("erase_empty", emptied)).textContent = `Also erase ${counted(emptied, "fact")} whose cell is empty in the file`;
  submit.textContent = count ? `Import ${counted(count, NOUNS[pending.table])}` : "Add the columns";
  submit.hidden = !count && !report.new_columns.length;
  if (submit.hidden) find("#summary").append(line("There is nothing to import."));
}

function refuse({ message, problem: { choose, choices } = {} }) {
  find("#summary").replaceChildren();
  complain(form, message);
  if (!choose) return;
  if (choices.length) form.elements[choose].replaceChildren(new Option("Choose…", ""), ...choices.map((name) => new Option(name, name)));
  offer(choose, true);
  form.elements[choose].focus();
}

/** Shows a new preview, and tells whether there is one. */
async function look() {
  const asked = ++newest;
  pending.digest = undefined;
  submit.hidden = true;
  complain(form);
  find("#examples").replaceChildren();
  find("#summary").replaceChildren(line("Reading the file. Nothing changes until you confirm."));
  const outcome = await send({ preview: true }).catch((error) => error);
  if (asked === newest) (outcome instanceof Error ? refuse : show)(outcome);
  return Boolean(pending.digest);
}

export async function preview(table, picked) {
  if (picked.size > MAX_MEGABYTES * 1e6) throw new Error(`${picked.name} is over the limit of ${MAX_MEGABYTES} MB. Split it.`);
  const file = new File([await picked.arrayBuffer()], picked.name); // it may be saved again meanwhile
  pending = { table, file, format: /\.xls[xm]$/i.test(file.name) ? "xlsx" : "csv" };
  form.reset();
  for (const name of ["sheet", "id_column"]) form.elements[name].replaceChildren();
  for (const name of ["sheet", "id_column", "erase_empty"]) offer(name, false);
  offer("encoding", pending.format === "csv");
  find("#import-title").textContent = `Import ${file.name} into the ${table} of ${shop.name}`;
  notify("");
  dialog.showModal();
  await look();
}

async function confirmImport() {
  if (!pending.digest) return;
  const [label, sent] = [submit.textContent, send({ confirm: pending.digest })];
  setImporting(true);
  submit.textContent = "Importing…";
  try {
    const report = await sent;
    dialog.close();
    const news = report.warnings.filter((warning) => !pending.warnings.includes(warning));
    notify([`Imported ${pending.file.name}: ${totals(report)}.`, ...news].join(" "), news.length > 0);
  } catch (error) {
    submit.textContent = label;
    if (error.status === 409) {
      setImporting(false); // a disabled control's choice would not be sent
      const why = pending.wasCutOff
        ? "The earlier try may have imported some or all of the file. This is what is left."
        : `Nothing was imported, since someone has changed these ${pending.table} meanwhile. This is what would change now.`;
      if (await look()) complain(form, why);
    } else if (error.status < 500) {
      throw error;
    } else {
      pending.wasCutOff = true;
      complain(form, "The import was cut off, and may have been made in part or in whole. Try again to finish it.").scrollIntoView();
    }
  } finally {
    setImporting(false);
  }
  shop.refresh();
}

/** An import cannot be called back once it is sent, so nothing must seem to cancel or alter it. */
function setImporting(is) {
  isImporting = is;
  for (const control of [cancel, ...form.querySelectorAll("select, input")]) control.disabled = is;
}

form.onchange = ({ target }) => {
  if (target.name === "sheet" || target.name === "encoding") offer("id_column", false).control.replaceChildren();
  look();
};
form.onsubmit = once(confirmImport, (error) => complain(form, error.message).scrollIntoView());
cancel.onclick = () => dialog.close();
dialog.oncancel = () => !isImporting;
