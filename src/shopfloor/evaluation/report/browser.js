// The episode browser. A run's text enters the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const { episodes, pages } = JSON.parse(byId("data").textContent);
const orders = {
  task: () => 0,
  worst: (a, b) => a.reward - b.reward,
  best: (a, b) => b.reward - a.reward,
  longest: (a, b) => b.turns - a.turns,
};
const finishes = { length: "cut off", refusal: "refused" };
const hasTrials = episodes.some((episode) => episode.trial > 1);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const tag = (text, tone = "") => element("span", `tag ${tone}`, text);
const nameOf = (episode) => `Task ${episode.task}${hasTrials ? `, trial ${episode.trial}` : ""}`;
const keyOf = (episode) => `${episode.task_id}/${episode.trial}`;
const levelOf = (episode) => episode.level && `level ${episode.level}`;
const FILTERS = ["words", "outcome", "category", "level", "order"];
const LONGEST_OPEN_ANSWER = 700;
const ANY_FAILURE = "any failure";
const VERDICT_TONES = new Map([["missed", "bad"], ["in the way", "partial"]]);

function tone({ reward, failed }) {
  if (reward === null) return "";
  if (!failed) return "good";
  return reward > 0 ? "partial" : "bad";
}

// The address holds the whole view: the open episode, and after it the filters that are set.
function remember(episode) {
  const changed = FILTERS.filter((id) => byId(id).value !== (id === "order" ? "task" : ""));
  const filters = new URLSearchParams(changed.map((id) => [id, byId(id).value])).toString();
  history.replaceState(null, "", `#${episode ? encodeURI(keyOf(episode)) : ""}${filters && "?"}${filters}`);
}

function pageView(number, label) {
  const nodes = pages[number].split(" [SEP] ").map((text) => element("span", "", text));
  const text = element("div", nodes.length > 1 ? "page nodes" : "page", ...nodes);
  return element("details", "", element("summary", "", label), text);
}

// Where the tools answer with text and not with pages, an episode reads as a conversation.
function answerView(number, speaker) {
  if (pages[number].length > LONGEST_OPEN_ANSWER) return pageView(number, `${speaker}: a long reply`);
  return element("p", "answer", element("b", "", `${speaker}: `), pages[number]);
}

function stepView(step, isConversation) {
  const hasOwnReply = step.reply !== undefined && step.reply !== step.action;
  return element(
    "li",
    "",
    element("code", "", step.action === "__invalid__" ? "(no action found)" : step.action),
    step.inferred && tag("inferred"),
    step.typed && element("pre", "reply", `Typed: ${step.typed}`),
    !step.valid && tag("invalid", "bad"),
    Object.hasOwn(finishes, step.finish) && tag(finishes[step.finish], "partial"),
    hasOwnReply && element("pre", "reply", step.reply || "(empty reply)"),
    isConversation ? answerView(step.page, step.kind) : pageView(step.page, `${step.kind} page`),
  );
}

// What was asked beside what was done. A row's note goes under it.
function tableView({ columns, rows }) {
  const headings = columns.map((text) => Object.assign(element("th", "", text), { scope: "col" }));
  const body = element("tbody", "");
  for (const [cells, note] of rows) {
    body.append(element("tr", VERDICT_TONES.get(cells.at(-1)) ?? "", ...cells.map((text) => element("td", "", text))));
    if (note) body.append(element("tr", "note", Object.assign(element("td", "", note), { colSpan: columns.length })));
  }
  return element("table", "checks", element("thead", "", element("tr", "", ...headings)), body);
}

function pagesSwitch(view) {
  const button = element("button", "", "Open all pages");
  button.onclick = () => {
    const open = button.textContent.startsWith("Open");
    for (const page of view.querySelectorAll("details")) page.open = open;
    button.textContent = `${open ? "Close" : "Open"} all pages`;
  };
  return button;
}

function show(episode) {
  const view = byId("episode");
  const before = byId("list").querySelector("[aria-current]");
  before?.removeAttribute("aria-current");
  before?.setAttribute("tabindex", "-1");
  if (!episode) return view.replaceChildren(element("p", "quiet", "No episode matches."));
  episode.row.setAttribute("aria-current", "true");
  // The list is one stop for Tab, so that the next reaches the episode. The arrow keys move within it.
  episode.row.tabIndex = 0;
  const facts = [episode.task_id, episode.category, levelOf(episode), `${episode.turns} turns`, `ended: ${episode.ended}`];
  if (episode.tokens) facts.push(`${episode.tokens.toLocaleString("en")} tokens`);
  const missed = episode.reward === null ? [] : episode.misses.map((text) => element("li", "", text));
  const parts = [
    element("h3", "", nameOf(episode), tag(episode.outcome, tone(episode)), episode.strict && tag("strict pass", "good")),
    episode.retry && element("p", "notice", "A retry, after the answer had been shown."),
    element("p", "quiet", facts.filter(Boolean).join(" · ")),
    element("p", "instruction", episode.instruction),
    episode.error && element("p", "notice", episode.error),
    missed.length && element("div", "missed", element("h4", "", "Missed"), element("ul", "", ...missed)),
    (episode.table || episode.explanation.length) && element("h4", "", "The reward"),
    episode.table && tableView(episode.table),
    episode.explanation.length && element("pre", "", episode.explanation.join("\n")),
    element("h4", "", "Steps", pagesSwitch(view)),
    pages[episode.start] !== episode.instruction && pageView(episode.start, "start page"),
    element("ol", "steps", ...episode.steps.map((step) => stepView(step, episode.is_conversation))),
  ];
  view.replaceChildren(...parts.filter(Boolean));
  view.scrollTop = 0;
}

function makeRow(episode) {
  const reward = tag(episode.reward?.toFixed(2) ?? "–", tone(episode));
  const facts = [episode.outcome, levelOf(episode)].filter(Boolean).join(" · ");
  const title = element("span", "", element("b", "", nameOf(episode)), ` ${facts}`);
  const row = element("button", "row", reward, title, element("span", "quiet", episode.request ?? episode.instruction));
  row.onfocus = row.onclick = () => {
    show(episode);
    remember(episode);
  };
  return row;
}

function matches(episode, text) {
  const task = text.match(/\btask\s*#?(\d+)\b/);
  const words = text.replace(task?.[0] ?? "", "").split(/\s+/);
  return (!task || episode.task === Number(task[1])) && words.every((word) => episode.words.includes(word));
}

function filter(key) {
  const passes = (episode, name) => ["", episode[name]].includes(byId(name).value);
  const wantsFailures = byId("outcome").value === ANY_FAILURE;
  const found = episodes
    .filter((episode) => (wantsFailures ? episode.failed : passes(episode, "outcome")))
    .filter((episode) => passes(episode, "category") && passes(episode, "level"))
    .filter((episode) => matches(episode, byId("words").value.toLowerCase()))
    .sort(orders[byId("order").value]);
  const rows = new DocumentFragment();
  for (const episode of found) {
    episode.row.removeAttribute("aria-current");
    episode.row.tabIndex = -1;
    rows.append(episode.row);
  }
  byId("list").replaceChildren(rows);
  byId("count").value = `${found.length} of ${episodes.length}`;
  const open = found.find((episode) => encodeURI(keyOf(episode)) === key) ?? found[0];
  show(open);
  return open;
}

function followAddress() {
  const [key, query] = location.hash.slice(1).split("?");
  if (!key.includes("/") && !query) return;
  const filters = new URLSearchParams(query);
  for (const id of FILTERS) byId(id).value = filters.get(id) ?? "";
  byId("order").value ||= "task";
  filter(key)?.row.scrollIntoView({ block: "center" });
  byId("episodes").scrollIntoView();
}

for (const episode of episodes) {
  episode.row = makeRow(episode);
  episode.words = [episode.task_id, episode.instruction, ...episode.steps.map((s) => s.action)].join(" ").toLowerCase();
}
for (const name of ["outcome", "category"]) {
  const values = [...new Set(episodes.map((episode) => episode[name]))].filter(Boolean).sort();
  for (const value of values) byId(name).add(new Option(value, value));
}
const levels = [...new Set(episodes.map((episode) => episode.level))].filter(Boolean).sort((a, b) => a - b);
for (const level of levels) byId("level").add(new Option(`Level ${level}`, level));
byId("level").hidden = !levels.length;
if (episodes.some((episode) => episode.failed)) byId("outcome").add(new Option(ANY_FAILURE), 1);
for (const id of FILTERS) byId(id).oninput = () => remember(filter());
byId("list").onkeydown = (event) => {
  const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
};
onhashchange = followAddress;
filter();
followAddress();
