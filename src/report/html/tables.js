// Sorts a table by the clicked column, and hides the rows that the filter does not match.
for (const details of document.querySelectorAll("details")) {
  const body = details.querySelector("tbody");
  const headings = [...details.querySelectorAll("th")];

  details.querySelector("input").addEventListener("input", ({ target }) => {
    const wanted = target.value.toLowerCase();
    for (const row of body.rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });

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
    });
  });
}
