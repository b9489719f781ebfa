"use strict";
const collator = new Intl.Collator("en", { numeric: true });

for (const holder of document.querySelectorAll(".sortable")) {
  const body = holder.querySelector("tbody");
  const headers = [...holder.querySelectorAll("th")];
  const showAll = holder.querySelector("input");
  const rows = [...body.rows];

  const show = (ordered) => {
    ordered.forEach((row, n) => (row.hidden = n >= holder.dataset.shown && !showAll.checked));
  };
  showAll?.addEventListener("change", () => show([...body.rows]));

  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      headers.forEach((other) => (other.ariaSort = null));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      const compare = header.classList.contains("n") ? (a, b) => a - b : collator.compare;
      const ordered = rows
        .map((row) => [row.cells[column].dataset.key ?? row.cells[column].textContent, row])
        // Empty cells come last in both directions.
        .sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b))
        .map(([, row]) => row);
      body.replaceChildren();
      show(ordered);
      ordered.forEach((row) => body.append(row));
    });
  });
}
