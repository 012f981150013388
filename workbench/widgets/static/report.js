// Draws the plots of a report, from the data that the page holds.
import { Figure } from "./figure.js";

const charts = JSON.parse(document.getElementById("figures").textContent);
for (const [index, el] of document.querySelectorAll(".wb-plot").entries()) {
  el.figure = await Figure.embed(window.Bokeh, el, charts[index].item, charts[index].data);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => el.figure.paint());
}
