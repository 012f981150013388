// The viewer in a saved page, which holds the description of all that its menus offer.
import { Viewer } from "./viewer.js";

const packed = atob(JSON.parse(document.getElementById("figures").textContent));
const zipped = new Blob([Uint8Array.from(packed, (character) => character.charCodeAt(0))]);
const saved = await new Response(
  zipped.stream().pipeThrough(new DecompressionStream("gzip")),
).json();

const keyOf = ({ arch, name, wave, tile, k, waves }) =>
  [arch, name, wave, tile && [tile, k, waves]].join();
const specs = new Map(saved.specs.toReversed().map((spec) => [keyOf(spec.choice), spec]));
const pageViewer = new Viewer(document.querySelector("main"), {
  board: saved.board,
  menu: saved.menu,
  bokeh: async () => window.Bokeh,
  offers: (choice) => specs.has(keyOf(choice)),
  choose: (choice) => pageViewer.open(specs.get(keyOf(choice))),
});
pageViewer.open(saved.specs[0], saved.specs[0].state);
