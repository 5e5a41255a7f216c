// Only the page in view is built, and users' text only ever goes in as text.
const $ = (id) => document.getElementById(id);
const records = JSON.parse($("records").textContent);
const headings = [...document.querySelectorAll("th[data-key]")];
const collator = new Intl.Collator(undefined, { numeric: true });
let page = 0;

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addRow(body, record) {
  const row = add(body, "tr");
  const name = add(row, "td");
  add(name, "b", { textContent: record.case });
  if (record.flag) add(add(name, "div"), "span", { textContent: record.flag, className: `flag ${record.flag}` });
  if (record.patient && record.patient !== record.case) add(name, "div", { textContent: `patient: ${record.patient}`, className: "quiet" });
  if (record.notes) add(name, "div", { textContent: record.notes, className: "quiet" });

  const outline = add(row, "td");
  if (record.picture) {
    const onclick = (event) => event.target.classList.toggle("large");
    add(outline, "img", { src: record.picture, alt: "The scan and its outline", onclick });
  }
  for (const { dataset, className } of headings.slice(1)) {
    const value = record[dataset.key];
    add(row, "td", { className, textContent: (dataset.decimals ? value?.toFixed(dataset.decimals) : value) ?? "" });
  }
  if ($("planes")) {
    const points = record.planes?.map(([at, p]) => `${+at},${52 - p / 2}`);
    const line = `<svg><line x2="100" y1="27" y2="27"/><polyline points="${points?.[0]} ${points?.join(" ")}"/></svg>`;
    add(row, "td", { innerHTML: points ? line : "" });
  }
}

function show() {
  const words = $("search").value.toLowerCase().split(/\s+/);
  const found = records.filter((record) => {
    record.text ??= ["case", "patient", "flag", "notes", "label", "prediction", "pcom"].map((key) => record[key]).join(" ").toLowerCase();
    return words.every((word) => record.text.includes(word));
  });
  const size = Math.min(+$("size").value, records.length);
  const first = page * size, last = Math.min(first + size, found.length);
  const body = document.createElement("tbody");
  for (const record of found.slice(first, last)) addRow(body, record);
  $("cases").tBodies[0].replaceWith(body);
  $("shown").textContent = found.length ? `${first + 1} to ${last} of ${found.length}` : "No case matches";
  $("previous").disabled = !page;
  $("next").disabled = last >= found.length;
}

function turnTo(number) {
  page = number;
  show();
}

for (const heading of headings) {
  heading.onclick = () => {
    const { key, decimals } = heading.dataset;
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = decimals ? (a, b) => a - b : collator.compare;
    // Empty cells go last either way.
    records.sort((a, b) => (key in b) - (key in a) || (key in a ? sign * compare(a[key], b[key]) : 0));
    turnTo(0);
  };
}
$("search").oninput = $("size").onchange = () => turnTo(0);
$("previous").onclick = () => turnTo(page - 1);
$("next").onclick = () => turnTo(page + 1);
show();
