// This script makes the report page's tables interactive. It sorts a table by the clicked column, and hides the rows
// whose names the filter does not match. table.rs draws the tables, and gives each figure its number in data-v.

// Text matches any part of a name, in either case. With the wildcards * and ?, it must match the end of the name from
// one of its dots, or all of it. So it finds whatever the same pattern in a profile does, and `*conv2*` finds `layer1.0.conv2`.
function matcher(filter) {
  if (!/[*?]/.test(filter)) return (name) => name.toLowerCase().includes(filter.toLowerCase());
  const translate = (part) => ({ "**.": "(?:.*\\.)?", "?": "[^.]" })[part] ?? (part[0] === "*" ? ".*" : `\\${part}`);
  const expression = filter.replace(/(?<=^|\.)\*\*\.|\*+|[?\\^$.+()[\]{}|]/g, translate);
  const pattern = new RegExp(`(?:^|\\.)${expression}$`, "is");
  return (name) => pattern.test(name);
}

function namesOf(row) {
  return [...row.querySelectorAll(".name, [data-name]")].map((element) => element.dataset.name ?? element.textContent);
}

document.querySelectorAll("details.table").forEach((details, index) => {
  const [body, input, count] = ["tbody", "input", "output"].map((tag) => details.querySelector(tag));
  const headings = [...details.querySelectorAll("th")];
  const key = `filter-${index}`;

  const filter = () => {
    const matches = matcher(input.value.trim());
    const rows = [...body.rows];
    for (const row of rows) row.hidden = !namesOf(row).some(matches);
    count.value = input.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}` : "";
  };
  input.addEventListener("input", () => {
    filter();
    history.replaceState({ ...history.state, [key]: input.value }, "");
  });
  // A link within the page makes an entry with no state, which then takes the filters as they stand.
  const restore = () => {
    input.value = history.state?.[key] ?? input.value;
    if (!input.value && !count.value) return;
    details.open = true;
    input.dispatchEvent(new Event("input"));
  };
  addEventListener("popstate", restore);
  restore();

  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const rows = [...body.rows];
      const numeric = rows.some((row) => "v" in row.cells[column].dataset);
      const current = heading.getAttribute("aria-sort");
      const descending = current ? current === "ascending" : numeric;
      const collator = new Intl.Collator(undefined, { numeric: true });
      const value = (row) => Number(row.cells[column].dataset.v ?? -Number.MAX_VALUE);
      const compare = numeric
        ? (a, b) => value(a) - value(b)
        : (a, b) => collator.compare(a.cells[column].textContent, b.cells[column].textContent);
      body.replaceChildren(...rows.sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      details.querySelector(".scroll").scrollTop = 0;
    });
  });
});
