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
    // A real button is left out where a heading is printed again, on a later page.
    const button = Object.assign(document.createElement("span"), { role: "button", tabIndex: 0 });
    button.textContent = heading.textContent;
    button.onkeydown = (event) => event.key === "Enter" && button.click();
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

// Names of files become links once a figure is found beside the page, which may have been sent alone.
// The report server has the files, but its sandbox keeps the password from such a probe.
function showLinks() {
  for (const link of document.querySelectorAll("a[data-file]")) link.href = link.dataset.file;
  for (const links of document.querySelectorAll(".downloads")) links.hidden = false;
}
const figure = document.querySelector('a[data-file$=".svg"]');
if (origin === "null" && location.protocol.startsWith("http")) showLinks();
else if (figure) Object.assign(new Image(), { onload: showLinks, src: figure.dataset.file });

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
