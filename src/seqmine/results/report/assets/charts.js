"use strict";

const TICK_PIXELS = 95;

// The browser wraps the rows' names, and the bars follow them.
function fitRows(rows, data, layout) {
  const names = rows.querySelector(".names");
  const count = names.children.length;
  const pitch = names.getBoundingClientRect().height / count;
  for (const bars of data) {
    bars.width *= rows.dataset.pitch / pitch;
    bars.offset *= rows.dataset.pitch / pitch;
  }
  const foot = count - 1 + rows.dataset.depth / pitch;
  layout.yaxis.range = [foot, foot - count];
  const axis = Object.assign(layout.xaxis, { automargin: false, tickangle: 0 });
  if (axis.ticktext) {
    const every = Math.ceil((axis.ticktext.length * TICK_PIXELS) / rows.clientWidth);
    const thinned = (ticks) => ticks.filter((_, place) => place % every === every >> 1);
    Object.assign(axis, { tickvals: thinned(axis.tickvals), ticktext: thinned(axis.ticktext) });
  }
}

function draw(figure) {
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const chart = figure.querySelector(".chart");
  if (chart.parentElement.matches(".rows")) fitRows(chart.parentElement, data, layout);
  Object.assign(layout, { width: chart.clientWidth, height: chart.clientHeight });
  // Plotly's usual toolbar has a button that uploads the chart and its data.
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, showSendToCloud: false });
}

let drawnWidth;

function drawAll() {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  document.querySelectorAll("figure").forEach(draw);
}

// Charts have fixed sizes, so the page takes the width of paper before it is printed.
function fitPaper(printing) {
  document.body.classList.toggle("paper", printing);
  for (const table of document.querySelectorAll("table")) {
    table.style.zoom = "";
    if (printing) table.style.zoom = table.parentElement.clientWidth / table.offsetWidth;
  }
  drawAll();
}

// Plotly would take a swipe for a drag. A tap still reaches it, as a mouse would.
for (const kind of ["touchstart", "touchmove", "touchend"]) {
  addEventListener(kind, (event) => event.stopPropagation(), { capture: true, passive: true });
}
addEventListener("beforeprint", () => fitPaper(true));
addEventListener("afterprint", () => fitPaper(false));
addEventListener("resize", drawAll);
drawAll();
