// Comforts for people, across the load of the next page. The site works without them.
"use strict";

const DOUBLE_CLICK_MS = 600;
const DOUBLE_CLICK_PIXELS = 12;
const recall = (name) => JSON.parse(sessionStorage.getItem(name));
const keep = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));

// The second half of a double click must not press whatever has loaded under the pointer.
const earlier = recall("click");
addEventListener(
  "click",
  (event) => {
    if (!event.detail) return;
    const now = { x: event.clientX, y: event.clientY, time: Date.now() };
    const isNear = earlier && Math.hypot(now.x - earlier.x, now.y - earlier.y) < DOUBLE_CLICK_PIXELS;
    if (!isNear || now.time - earlier.time > DOUBLE_CLICK_MS) return keep("click", now);
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

// A click that comes before the last one has loaded cancels that request, so it takes those choices along.
const choices = [];
addEventListener("submit", ({ target: form }) => {
  if (!form.elements.load) return;
  form.elements.choices?.remove();
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "choices", value: choices.join("\n") }));
  if (form.matches(".choice form, .item .quantity form")) choices.push(form.elements.action.value);
  keep("top", form.getBoundingClientRect().top);
});

// The server marks the button that keeps the focus. It also keeps its place in the window.
const stays = document.querySelector("button[autofocus]");
const wasAt = recall("top");
sessionStorage.removeItem("top");
if (stays && wasAt !== null) {
  stays.focus({ preventScroll: true });
  scrollBy(0, stays.form.getBoundingClientRect().top - wasAt);
}
