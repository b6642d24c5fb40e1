// Conveniences only: the page reads the same without them.
for (const box of document.querySelectorAll(".searchable")) {
  const body = box.querySelector("tbody");
  const search = Object.assign(document.createElement("input"), { type: "search" });
  search.placeholder = search.ariaLabel = "Search this table";
  search.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  };
  box.before(search);

  const headings = [...box.querySelectorAll("thead th")];
  const compare = new Intl.Collator("en", { numeric: true }).compare;
  headings.forEach((heading, column) => {
    const button = Object.assign(document.createElement("button"), { textContent: heading.textContent });
    button.onclick = () => {
      const rising = heading.ariaSort !== "ascending";
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = rising ? "ascending" : "descending";
      const text = (row) => row.cells[column].textContent;
      body.append(...[...body.rows].sort((a, b) => (rising ? 1 : -1) * compare(text(a), text(b))));
    };
    heading.replaceChildren(button);
  });
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
