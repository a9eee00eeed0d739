// The episode browser. A run's text enters the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const { episodes, pages } = JSON.parse(byId("data").textContent);
const unscoredLast = (a, b) => (a.reward === null) - (b.reward === null);
const orders = {
  task: () => 0,
  worst: (a, b) => unscoredLast(a, b) || a.reward - b.reward,
  best: (a, b) => unscoredLast(a, b) || b.reward - a.reward,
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
const personOf = (episode) => episode.person && `person ${episode.person}`;
// The filters that are lists of the episodes' own values, each with the label of a value.
const CHOICES = {
  outcome: (value) => value,
  category: (value) => value,
  level: (value) => `Level ${value}`,
  person: (value) => `Person ${value}`,
};
const FILTERS = ["words", ...Object.keys(CHOICES), "order"];
const SECTION_LINKS = new Map([...document.querySelectorAll("nav a")].map((link) => [link.hash.slice(1), link]));
const LONGEST_OPEN_ANSWER = 700;
const ANY_FAILURE = "any failure";
const VERDICT_TONES = new Map([["met", "good"], ["missed", "bad"], ["in the way", "partial"]]);

function tone({ reward, failed }) {
  if (reward === null) return "";
  if (!failed) return "good";
  return reward > 0 ? "partial" : "bad";
}

// The address holds the whole view: the open episode's key, the filters that are set, and the section in sight.
function addressOf(key, section) {
  const changed = FILTERS.filter((id) => byId(id).value !== (id === "order" ? "task" : ""));
  const query = new URLSearchParams(changed.map((id) => [id, byId(id).value]));
  if (!key && !changed.length) return `#${section ?? ""}`;
  if (section) query.set("section", section);
  const path = encodeURIComponent(key).replaceAll("%2F", "/");
  return `${query}` ? `#${path}?${query}` : `#${path}`;
}

function readAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const filters = new URLSearchParams(query);
  if (SECTION_LINKS.has(path)) return { key: "", filters, section: path };
  // Unlike decodeURIComponent, this takes an address that was cut off inside an escape.
  const key = new URLSearchParams(`key=${path.replace(/[+&]/g, encodeURIComponent)}`).get("key");
  const isView = Boolean(path || query);
  return { key, filters, section: filters.get("section") ?? (isView && "episodes") };
}

function pointLinksAt(key) {
  for (const [section, link] of SECTION_LINKS) link.href = addressOf(key, section);
}

function goTo(section) {
  byId(section).focus({ preventScroll: true });
  byId(section).scrollIntoView();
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

const finishTag = (finish) => Object.hasOwn(finishes, finish) && tag(finishes[finish], "partial");
const lossTag = ([before, after]) => tag(`first loss: best reward ${rounded(before)} → ${rounded(after)}`, "bad loss");
const rounded = (reward) => Number(reward.toFixed(3));
const tokensOf = (count) => `${count.toLocaleString("en")} tokens`;

function callView(call) {
  return element(
    "li",
    "",
    element("span", "quiet", [call.model, tokensOf(call.tokens)].filter(Boolean).join(" · ")),
    finishTag(call.finish),
    call.discarded && tag("discarded"),
    element("details", "", element("summary", "", "end of the request"), element("div", "page", pages[call.request])),
    element("pre", "reply", call.reply || "(empty reply)"),
  );
}

function callsView(calls, remark = "") {
  if (!calls?.length) return null;
  const label = `${calls.length} model ${calls.length === 1 ? "call" : "calls"}${remark}`;
  return element("details", "calls", element("summary", "", label), element("ol", "", ...calls.map(callView)));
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
    finishTag(step.finish),
    step.loss && lossTag(step.loss),
    hasOwnReply && element("pre", "reply", step.reply || "(empty reply)"),
    step.notes !== undefined && element("pre", "reply notes", `Notes: ${step.notes}`),
    callsView(step.calls),
    isConversation ? answerView(step.page, step.kind) : pageView(step.page, `${step.kind} page`),
  );
}

function cellView(text, column) {
  const cell = element("td", "", VERDICT_TONES.has(text) ? tag(text, VERDICT_TONES.get(text)) : element("span", "", text));
  cell.dataset.column = column;
  return cell;
}

// What was asked beside what was done. A row's note goes under it.
function tableView({ columns, rows }) {
  const headings = columns.map((text) => Object.assign(element("th", "", text), { scope: "col" }));
  const bodies = rows.map(([cells, note]) =>
    element(
      "tbody",
      "",
      element("tr", "", ...cells.map((text, number) => cellView(text, columns[number]))),
      note && element("tr", "note", Object.assign(element("td", "", note), { colSpan: columns.length })),
    ),
  );
  return element("table", "checks", element("thead", "", element("tr", "", ...headings)), ...bodies);
}

// A line that begins with a space belongs to the one above. If spaces also pad it, it needs a fixed width.
function lineView(line) {
  const item = element("li", "", line.trim());
  item.classList.toggle("inset", line.startsWith(" "));
  item.classList.toggle("padded", line.startsWith(" ") && line.trim().includes("  "));
  return item;
}

function pagesSwitch(view) {
  const button = element("button", "", "Open all pages");
  button.onclick = () => {
    const open = button.textContent.startsWith("Open");
    for (const page of view.querySelectorAll("details:not(.calls, .calls *)")) page.open = open;
    button.textContent = `${open ? "Close" : "Open"} all pages`;
  };
  return button;
}

// The list is one stop for Tab, so that the next reaches the episode. The arrow keys move within it.
function markRow(row) {
  for (const before of byId("list").querySelectorAll("[tabindex='0'], [aria-current]")) {
    before.removeAttribute("aria-current");
    before.tabIndex = -1;
  }
  row?.setAttribute("aria-current", "true");
  const stop = row?.isConnected ? row : byId("list").firstChild;
  stop?.setAttribute("tabindex", "0");
}

function showUnlisted(key) {
  const cause = byId("sampled")
    ? "It may be among those left out, and --max-episodes lists more."
    : "This run has no such episode.";
  markRow();
  byId("episode").replaceChildren(element("p", "notice", `The address names ${key}, which is not listed. ${cause}`));
}

function show(episode) {
  const view = byId("episode");
  markRow(episode?.row);
  // The pages that the reader has opened stay open.
  if (episode?.heading?.isConnected) return;
  if (!episode) return view.replaceChildren(element("p", "quiet", "No episode matches."));
  const facts = [episode.task_id, episode.category, levelOf(episode), personOf(episode)];
  if (episode.session) facts.push(`session ${episode.session}`);
  facts.push(episode.turns === 1 ? "1 turn" : `${episode.turns} turns`, `ended: ${episode.ended}`);
  const lost = episode.steps.findIndex((step) => step.loss);
  if (lost >= 0) facts.push(`first lost reward at step ${lost + 1}`);
  if (episode.not_replayed) facts.push("not searched for lost reward: --progress searches every episode");
  if (episode.tokens) facts.push(tokensOf(episode.tokens));
  const missed = episode.misses.map((text) => element("li", "", text));
  const verdicts = [tag(episode.outcome, tone(episode)), episode.strict && tag("strict pass", "good")];
  episode.heading = element("h3", "", nameOf(episode), ...verdicts);
  const parts = [
    episode.heading,
    episode.retry && element("p", "notice", "A retry, after the answer had been shown."),
    element("p", "quiet", facts.filter(Boolean).join(" · ")),
    element("p", "instruction", episode.instruction),
    episode.error && element("p", "notice", episode.error),
    missed.length && element("div", "missed", element("h4", "", "Missed"), element("ul", "", ...missed)),
    (episode.table || episode.explanation.length) && element("h4", "", "The reward"),
    episode.table && tableView(episode.table),
    episode.explanation.length && element("ul", "explanation", ...episode.explanation.map(lineView)),
    element("h4", "", "Steps", pagesSwitch(view)),
    pages[episode.start] !== episode.instruction && pageView(episode.start, "start page"),
    element("ol", "steps", ...episode.steps.map((step) => stepView(step, episode.is_conversation))),
    callsView(episode.closing_calls, " outside the steps"),
  ];
  view.replaceChildren(...parts.filter(Boolean));
  view.scrollTop = 0;
}

function makeRow(episode) {
  const reward = tag(episode.reward?.toFixed(2) ?? "–", tone(episode));
  const facts = [episode.outcome, levelOf(episode), episode.retry && "retry"].filter(Boolean).join(" · ");
  const title = element("span", "", element("b", "", nameOf(episode)), ` ${facts}`);
  const request = element("span", "quiet", episode.request ?? episode.instruction);
  if (episode.person) request.prepend(element("code", "", episode.person), " ");
  const row = element("button", "row", reward, title, request);
  row.onfocus = row.onclick = () => choose(episode);
  return row;
}

function choose(episode) {
  const key = episode ? keyOf(episode) : "";
  show(episode);
  history.replaceState(null, "", addressOf(key));
  pointLinksAt(key);
}

function matches(episode, text) {
  const task = text.match(/\btask\s*#?(\d+)\b/);
  const words = text.replace(task?.[0] ?? "", "").split(/\s+/);
  return (!task || episode.task === Number(task[1])) && words.every((word) => episode.words.includes(word));
}

// Lists the episodes that pass the filters, and gives the first.
function filter() {
  const passes = (episode, name) => ["", episode[name]].includes(byId(name).value);
  const wantsFailures = byId("outcome").value === ANY_FAILURE;
  const found = episodes
    .filter((episode) => (wantsFailures ? episode.failed : passes(episode, "outcome")))
    .filter((episode) => ["category", "level", "person"].every((name) => passes(episode, name)))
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
  return found[0];
}

// A value that no listed episode has is offered too, so that the filter shows and nothing passes it.
function offer(name, value) {
  const list = byId(name);
  if ([...list.options].some((option) => option.value === value)) return;
  list.add(new Option(CHOICES[name](value), value));
  list.hidden = false;
}

function followAddress() {
  const { key, filters, section } = readAddress();
  for (const name of Object.keys(CHOICES)) offer(name, filters.get(name) ?? "");
  for (const id of FILTERS) byId(id).value = filters.get(id) ?? "";
  byId("order").value ||= "task";
  const first = filter();
  const open = key ? episodes.find((episode) => keyOf(episode) === key) : first;
  if (key && !open) showUnlisted(key);
  else show(open);
  pointLinksAt(key);
  if (key) open?.row.scrollIntoView({ block: "center" });
  if (SECTION_LINKS.has(section)) goTo(section);
}

for (const episode of episodes) {
  const actions = episode.steps.map((step) => step.action);
  episode.row = makeRow(episode);
  episode.words = [episode.task_id, episode.instruction, episode.person, episode.session, ...actions].join(" ").toLowerCase();
}
if (episodes.some((episode) => episode.failed)) offer("outcome", ANY_FAILURE);
const { compare } = new Intl.Collator("en", { numeric: true });
for (const name of Object.keys(CHOICES)) {
  const values = [...new Set(episodes.map((episode) => episode[name]))].filter(Boolean).sort(compare);
  byId(name).hidden = !values.length;
  for (const value of values) offer(name, value);
}
for (const id of FILTERS) byId(id).oninput = () => choose(filter());
for (const [section, link] of SECTION_LINKS) {
  // A second click leaves the address as it is, and the browser itself finds no element by that name.
  link.onclick = () => {
    if (link.href === location.href) goTo(section);
  };
}
byId("list").onkeydown = (event) => {
  const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
};
onhashchange = followAddress;
followAddress();
