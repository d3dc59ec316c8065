// What the keyboard does beyond the browser's own: "/" to search, and arrows in the matrix.

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const FIELDS = "input, select, textarea";
const main = document.querySelector("main");

document.getElementById("skip").addEventListener("click", () => main.focus());

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.altKey || event.metaKey || target.matches(FIELDS)) return;
  let next;
  if (key === "/") next = main.querySelector("input, textarea");
  else if (key in ARROWS && target.matches(".matrix td a")) next = beside(target, ...ARROWS[key]);
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

/** The nearest link in one direction, past cells that have none. */
function beside(link, down, right) {
  const { rows } = link.closest("table");
  let [row, column] = [link.closest("tr").rowIndex, link.closest("td").cellIndex];
  for (let cell; (cell = rows[(row += down)]?.cells[(column += right)]);) {
    if (cell.querySelector("td > a")) return cell.firstChild;
  }
  return link;
}
