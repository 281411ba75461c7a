"use strict";

const PAGE_ROWS = 25;
// Letters that Unicode does not take apart, and marks that keyboards spell otherwise.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", "→": "->", "⇒": "=>" };

// Searching ignores letter case, accents, quotes and extra spaces.
const folded = (text) =>
  text
    .replace(/["'`´‘’‚“”„«»′″\\]/g, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[ßæœøłđı→⇒]/g, (mark) => PLAIN[mark])
    .replace(/\p{Pd}/gu, "-")
    .replace(/\s+/g, " ")
    .trim();

function enliven(listing) {
  const body = listing.querySelector("tbody");
  const tools = listing.querySelector(".tools");
  const searches = [...listing.querySelectorAll("input")];
  const turns = [...listing.querySelectorAll("[data-turn]")];
  const headings = [...listing.querySelectorAll("th")];
  const rows = [...body.rows].map((element, place) => ({
    element,
    place,
    text: [...element.querySelectorAll(".text, td:first-child")]
      .map((cell) => folded(cell.textContent))
      .join("\n"),
    before: folded(element.dataset.before ?? ""),
    after: folded(element.dataset.after ?? ""),
    ranks: [...element.cells].map((cell) => Number(cell.dataset.rank)),
  }));
  let page = 0;

  function show(wantedPage) {
    const phrases = searches.map((search) => [search.dataset.side, folded(search.value)]);
    const found = rows.filter((row) => phrases.every(([side, one]) => row[side].includes(one)));
    const lastPage = Math.max(Math.ceil(found.length / PAGE_ROWS) - 1, 0);
    page = Math.min(Math.max(wantedPage, 0), lastPage);
    const start = page * PAGE_ROWS;
    const shown = found.slice(start, start + PAGE_ROWS);
    body.replaceChildren(...shown.map((row) => row.element));
    if (!tools) return;
    const [from, to, total] = [start + 1, start + shown.length, found.length].map((count) =>
      count.toLocaleString("en"),
    );
    tools.querySelector("[role=status]").textContent = found.length
      ? `${from} to ${to} of ${total}${found.length < rows.length ? " that match" : ""}`
      : `No ${listing.dataset.noun} matches`;
    // A button that is really disabled would drop the keyboard's focus.
    turns[0].setAttribute("aria-disabled", page === 0);
    turns[1].setAttribute("aria-disabled", page === lastPage);
    tools.querySelector(".pager").hidden = lastPage === 0;
  }

  function sortBy(heading, column) {
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : !heading.classList.contains("text");
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    // A blank comes last either way.
    const key = (row) => (descending ? -1 : 1) * row.ranks[column] || rows.length + 1;
    rows.sort((a, b) => key(a) - key(b) || a.place - b.place);
    show(0);
  }

  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => sortBy(heading, column)),
  );
  for (const button of turns) {
    button.addEventListener("click", () => show(page + Number(button.dataset.turn)));
  }
  for (const search of searches) search.addEventListener("input", () => show(0));
  show(0);
  const frame = listing.querySelector(".scroll");
  new ResizeObserver(() => {
    listing.querySelector(".sideways").hidden = frame.scrollWidth <= frame.clientWidth + 1;
  }).observe(frame);
}

document.querySelectorAll(".listing").forEach(enliven);
