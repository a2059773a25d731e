// What a colleague does on the exported page. Each visit notes what it sees, for web_page_test.cpp to judge.
const seen = [];
const all = selector => [...document.querySelectorAll(selector)];
const see = selector => seen.push(all(selector).map(node => node.textContent).join("|"));
const count = selector => seen.push(String(all(selector).length));
const press = label => all("button").find(each => each.title === label || each.textContent === label).click();

function type(words) {
  byId("search").value = words;
  byId("search").dispatchEvent(new Event("input"));
}

function exploreLayers() {
  see(".card b");
  press("Next instance");
  see(".frame > .head");
  press("Fold all");
  see(".card b");
  type("attention in transformer block 17");
  all("#matches button")[0].click();
  see("h2");
  see("#details dl");
  press("Unfold Attention");
  see(".ops dt");
  see("#peak");
  count("#curve path, #curve rect");
}

function readNames() {
  see("h1");
  see(".end");
  type("onerror");
  see("#matches button");
  count("img");
}

function report(visit) {
  visit();
  document.documentElement.textContent = `seen ${encodeURIComponent(JSON.stringify(seen))} `;
}
