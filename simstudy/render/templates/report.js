"use strict";

const FEWEST_ROWS_TO_FILTER = 2;
const COMPARISONS = {
  "=": (a, b) => a === b,
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

// A number without its error and marks, or else the text.
function valueOf(text, numeric) {
  return numeric ? parseFloat(text.replaceAll(",", "").replace("inf", "Infinity")) : text;
}

function isNumeric(cell) {
  return !cell.classList.contains("t");
}

function sortBy(heading, headings, body) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const numeric = isNumeric(heading);
  const order = numeric ? (a, b) => (a > b) - (a < b) : new Intl.Collator("en", { numeric: true }).compare;
  const entries = [...body.rows].map((row) => [valueOf(row.cells[heading.cellIndex].textContent, numeric), row]);
  entries.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || sign * order(a, b));
  body.replaceChildren();
  entries.forEach(([, row]) => body.append(row));
}

// A term is a comparison with a column, such as n>=20, or text to find anywhere in the row.
function testFor(term, headings) {
  const [, name, operator, wanted] = term.match(/^(.+?)([<>!=]=|[<>=])(.+)$/) ?? [];
  const heading = headings.find((cell) => cell.textContent.toLowerCase() === name);
  if (!heading) {
    return (row) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(term));
  }
  const read = (text) => valueOf(text.toLowerCase(), isNumeric(heading));
  return (row) => COMPARISONS[operator](read(row.cells[heading.cellIndex].textContent), read(wanted));
}

function addFilter(figure, headings, body) {
  const first = body.rows[0].cells[0].textContent.split(" ")[0];
  const input = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: `Filter: any text, or as in ${headings[0].textContent}=${first}`,
    ariaLabel: "Filter the rows",
  });
  const count = document.createElement("output");
  input.addEventListener("input", () => {
    const terms = input.value.toLowerCase().replace(/\s*([<>!=]=|[<>=])\s*/g, "$1").match(/\S+/g) ?? [];
    const tests = terms.map((term) => testFor(term, headings));
    const rows = [...body.rows];
    rows.forEach((row) => (row.hidden = !tests.every((test) => test(row))));
    count.value = terms.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : "";
  });
  const bar = Object.assign(document.createElement("div"), { className: "filter" });
  bar.append(input, count);
  figure.querySelector(".scroll").before(bar);
}

for (const figure of document.querySelectorAll("figure.table")) {
  const headings = [...figure.querySelectorAll("thead tr:last-child th")];
  const body = figure.querySelector("tbody");
  for (const heading of headings) {
    const button = Object.assign(document.createElement("button"), { title: "Sort" });
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(heading, headings, body));
  }
  if (body.rows.length >= FEWEST_ROWS_TO_FILTER) addFilter(figure, headings, body);
}
