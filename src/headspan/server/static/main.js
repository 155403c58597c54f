// Initializes the views, and shows the one in the URL fragment, as in `#correct/12`.

import { initCompareView } from "./compare.js";
import { showCorrectView } from "./correct.js";
import { getElement, loadContent, setChildren } from "./dom.js";
import { setup } from "./http.js";
import { initParseView } from "./parse.js";
import { initSearchView } from "./search.js";

/** @param {boolean} hasFile */
function showView(hasFile) {
  const sections = [...document.querySelectorAll("section")];
  const [requestedView, number] = location.hash.slice(1).split("/");
  const view = sections.find(({ id }) => id === requestedView)?.id ?? (hasFile ? "correct" : "parse");
  for (const section of sections) section.hidden = section.id !== view;
  for (const link of document.querySelectorAll("header a")) link.ariaCurrent = `${link.matches(`[href="#${view}"]`)}`;
  setChildren(getElement("footer", "node-description"));
  if (view === "correct" && hasFile) showCorrectView(number);
}

const main = getElement("main", "main");
loadContent(main, async () => {
  const config = await setup;
  initParseView(config);
  initSearchView(config);
  initCompareView();
  window.onhashchange = () => showView(config.hasFile);
  showView(config.hasFile);
  return [...main.children];
});
