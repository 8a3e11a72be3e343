"use strict";
// Users' text reaches the page through text nodes only.

const run = JSON.parse(document.getElementById("numbers").textContent);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// Sorting: best first, then worst first, then the suite's own order. Cells without a value stay last.

const ownOrder = new Map(all("tbody").map((body) => [body, [...body.rows]]));
const names = new Intl.Collator("en", { numeric: true });

function sortBy(header) {
  const table = header.closest("table");
  const isLabel = header.classList.contains("label");
  const cycle = isLabel || header.textContent.includes("↓") ? ["ascending", "descending"] : ["descending", "ascending"];
  const order = cycle[cycle.indexOf(header.getAttribute("aria-sort")) + 1];
  all("[aria-sort]", table).forEach((other) => other.removeAttribute("aria-sort"));
  const rows = [...ownOrder.get(table.tBodies[0])];
  if (order) {
    header.setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    rows.sort((first, second) => {
      const cells = [first, second].map((row) => row.cells[header.cellIndex]);
      const [a, b] = cells.map((cell) => Number((isLabel ? cell.textContent : cell.dataset.value) ?? NaN));
      if (!isNaN(a) && !isNaN(b)) return sign * (a - b);
      return isNaN(a) - isNaN(b) || (isLabel ? sign * names.compare(cells[0].textContent, cells[1].textContent) : 0);
    });
  }
  table.tBodies[0].append(...rows);
}

// Filtering: a row stays if it has every word of one of the parts between commas.

const filter = document.getElementById("filter");
const text = (nodes) => nodes.map((node) => node.textContent).join(" ");
const searchable = all(".sheet").flatMap((sheet) =>
  all("tbody tr", sheet).map((row) => ({
    row,
    words: `${sheet.dataset.title} ${text(all("thead th:not(.label)", sheet))} ${text(all("th", row))}`.toLowerCase(),
  })),
);

function applyFilter() {
  const parts = filter.value.toLowerCase().split(",").map((part) => part.match(/\S+/g)).filter(Boolean);
  const active = parts.length > 0;
  for (const { row, words } of searchable) {
    row.hidden = active && !parts.some((part) => part.every((word) => words.includes(word)));
  }
  for (const holder of all("main :is(section, details, .sheet)")) {
    holder.hidden = active && !holder.querySelector("tbody tr:not([hidden])");
    if (holder.matches("details")) holder.open = active;
  }
  const shown = searchable.filter(({ row }) => !row.hidden).length;
  document.querySelector("output").value = active ? `${shown} of ${searchable.length} rows` : "";
  document.body.classList.toggle("filtered", active);
}

// How a number was made

const dialog = document.getElementById("how");
const digits = (value, count = 6) => String(Number(value.toPrecision(count)));
const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const listed = (values) => Object.entries(values).map(([name, value]) => `${name} = ${spelled(value)}`).join(", ");
const facts = (pairs) => make("dl", "", ...pairs.flatMap(([name, ...about]) => [make("dt", "", name), make("dd", "", ...about)]));

function commandBox(line) {
  // Lines break between options only.
  const options = line.split(/(?<= )(?=--)/).map((option) => make("span", "", option));
  return make("div", "command", make("pre", "", make("code", "", ...options)), make("button", "copy", "Copy"));
}

function pluginFacts(plugin) {
  const files = Object.entries(plugin.files).map(([name, sum]) => `${name} ${sum.slice(0, 12)}`);
  const origin = [plugin.package, `code ${plugin.code.slice(0, 12)}`, ...files].join(" · ");
  const lines = [listed(plugin.parameters), plugin.threat && `Threat model: ${plugin.threat}`, origin];
  return lines.filter(Boolean).map((line) => make("div", "small", line));
}

function valueFacts(number) {
  const pairs = [];
  if (number.half !== null) {
    const ends = [-1, 1].map((side) => digits(number.mean + side * number.half));
    pairs.push(["Mean", `${digits(number.mean)}, with the 95% t-interval ${ends.join(" to ")}`]);
  }
  if (number.against) {
    const [name, change, p] = number.against;
    const verdict = p < 0.05 ? "significant" : "not significant";
    pairs.push([`Against ${name}`, `${change > 0 ? "+" : ""}${digits(change, 3)}, ${verdict} (paired t-test with Holm's correction, p = ${digits(p, 2)})`]);
  }
  for (const [seed, value, n, problem] of number.seeds) {
    const about = value === null ? problem : number.place ? String(value) : digits(value, 9);
    pairs.push([seed === null ? "Value" : `Seed ${seed}`, make("span", "seed", about), make("span", "small", n ? ` (n = ${n})` : "")]);
  }
  return pairs;
}

function methodFacts(number) {
  const measure = run.measures[number.metric];
  const direction = measure.better === "neither" ? "" : ` For the ${measure.side}, ${measure.better} is better.`;
  const pairs = [["metric", make("b", "", number.metric), `: ${measure.summary}${direction}`, ...pluginFacts(run.plugins.metric[measure.plugin])]];
  for (const [axis, value] of Object.entries(number.place).filter(([, value]) => value)) {
    const plugin = run.plugins[run.axes[axis].kind]?.[value];
    pairs.push([axis, make("b", "", value), ...(plugin ? [plugin.summary && `: ${plugin.summary}`, ...pluginFacts(plugin)] : [])]);
  }
  return [...pairs, ["settings", listed(run.settings) || "none"]];
}

function explain(button) {
  const cell = button.closest("td");
  const number = run.numbers[button.id];
  const column = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent;
  const where = number?.place
    ? Object.entries(number.place).filter(([, value]) => value).map((pair) => pair.join(" ")).join(", ")
    : `${cell.closest(".sheet").dataset.title}; ${all("th", cell.parentNode).map((label) => label.textContent).filter(Boolean).join(", ")}`;
  const parts = [make("h2", "", `${number?.place ? number.metric : column}: ${button.textContent}`), make("p", "small", where)];
  if (number) parts.push(facts(valueFacts(number)));
  parts.push(make("h3", "", "Repeat it"));
  if (run.caveat) parts.push(make("p", "flag", run.caveat));
  if (number?.place) {
    parts.push(commandBox(number.command), make("h3", "", "How it was made"), facts(methodFacts(number)));
  } else {
    const note = "The board derives this from the cells of results.csv, or quotes it, as its text says. This command repeats the whole page.";
    parts.push(make("p", "", note), commandBox(run.command));
  }
  dialog.lastElementChild.replaceChildren(...parts);
  if (button.id) history.replaceState(null, "", `#${button.id}`);
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  dialog.scrollTop = 0;
}

function followAddress() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!target) return;
  if (target.closest("[hidden]")) {
    filter.value = "";
    applyFilter();
  }
  for (let fold = target.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
  const isNumber = target.matches("td button");
  target.scrollIntoView(isNumber ? { block: "center", inline: "center" } : true);
  if (isNumber) explain(target);
}

async function copy(button) {
  const code = button.parentNode.querySelector("code");
  // Where the clipboard is closed to pages, the text is at least selected.
  getSelection().selectAllChildren(code);
  await navigator.clipboard?.writeText(code.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (target === dialog) dialog.close();
  else if (button?.matches(".copy")) copy(button);
  else if (button?.matches("th button")) sortBy(button.parentNode);
  else if (button?.matches("td button")) explain(button);
});
dialog.addEventListener("close", () => history.replaceState(null, "", location.href.split("#")[0]));
filter.addEventListener("input", applyFilter);
addEventListener("hashchange", followAddress);
for (const header of all("thead th:not(.label)")) header.title = run.measures[header.textContent.split(" ")[0]]?.summary ?? "";
filter.parentNode.hidden = false;
followAddress();
