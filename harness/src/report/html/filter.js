"use strict";
// Shows the items that hold every word of the filter. `#filter=WORDS` sets it, so that a view can be shared.
const box = document.getElementById("filter");
const items = [...document.querySelectorAll(".item")].map((node) => [node, node.textContent.toLowerCase()]);

function apply() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const [node, text] of items) {
    const matches = words.every((word) => text.includes(word));
    node.toggleAttribute("hidden", !matches);
    if (matches) shown += 1;
  }
  for (const section of document.querySelectorAll("section")) {
    // A section that was cut stays, to say that the filter has not seen all of it.
    const isEmpty = !section.querySelector(".item:not([hidden]), section > .more");
    section.toggleAttribute("hidden", words.length > 0 && isEmpty);
  }
  document.getElementById("matches").textContent = words.length ? `${shown} of ${items.length} match` : "";
}

// A link between a rule and a finding opens what it leads to, even if the filter hides that.
function reveal(item) {
  if (item.hidden) {
    box.value = "";
    apply();
  }
  const details = item.matches("details") ? item : item.querySelector("details");
  if (details) details.open = true;
  item.scrollIntoView();
}

function follow() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches(".item")) reveal(target);
  const wanted = new URLSearchParams(location.hash.slice(1)).get("filter");
  if (wanted === null) return;
  box.value = wanted;
  apply();
}

let pending;
box.addEventListener("input", () => {
  // Laying out thousands of rows on each key would make typing lag.
  clearTimeout(pending);
  pending = setTimeout(() => {
    apply();
    history.replaceState(null, "", `#${new URLSearchParams({ filter: box.value })}`);
  }, 120);
});
addEventListener("hashchange", follow);
box.hidden = false;
follow();
