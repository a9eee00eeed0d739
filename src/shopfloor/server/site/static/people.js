// Comforts for people. The site works without them, and what is bought is only ever what the page's form holds.
"use strict";

const DOUBLE_CLICK_MS = 600;
// On a button such as Increase every tap and key counts, and so does all but the quickest second click of a mouse.
const REPEATABLE_DOUBLE_CLICK_MS = 250;
const DOUBLE_CLICK_PIXELS = 12;

document.documentElement.classList.add("scripted");
const form = document.getElementById("clicks");
// The last press, which outlives its page, and the control of this page that was last pressed.
let last = JSON.parse(sessionStorage.getItem("press"));
let lastControl = null;
// The actions of this page's repeatable buttons that were pressed, and those of them that the next request takes along.
const presses = [];
let earlier = [];

// When the person pressed. A busy computer may pass the press on much later.
function timeOf(event) {
  return Date.now() - (performance.now() - event.timeStamp);
}

// Whether a press is the second half of one gesture. It must not press whatever has loaded under the pointer.
function isSecondHalf(event, control) {
  if (!last) return false;
  const elapsed = timeOf(event) - last.time;
  if ("repeatable" in control.dataset && control.value === last.action) {
    return event.pointerType === "mouse" && elapsed < REPEATABLE_DOUBLE_CLICK_MS;
  }
  // Firefox counts Enter on a link as a click, though of no kind of pointer.
  const isPointer = event.detail > 0 && event.pointerType !== "";
  const isNear = isPointer && Math.hypot(event.clientX - last.x, event.clientY - last.y) < DOUBLE_CLICK_PIXELS;
  return elapsed < DOUBLE_CLICK_MS && (isNear || control === lastControl);
}

addEventListener("click", (event) => {
  const choice = event.target.closest(".choice");
  const control = choice ? choice.querySelector("button") : event.target.closest("a, button");
  if (!control) return;
  if (isSecondHalf(event, control)) return event.preventDefault();
  const isRepeatable = "repeatable" in control.dataset;
  earlier = isRepeatable ? [...presses] : [];
  if (isRepeatable) presses.push(control.value);
  const { top } = control.getBoundingClientRect();
  last = { x: event.clientX, y: event.clientY, time: timeOf(event), action: control.value, top };
  lastControl = control;
  sessionStorage.setItem("press", JSON.stringify(last));
  if (!choice) return;
  // The choice shows at once, so a click that comes before the next page has loaded takes it along.
  choice.querySelector("input").checked = true;
  if (event.target !== control) form.requestSubmit(control);
});

form?.addEventListener("formdata", (event) => {
  earlier.forEach((action, number) => event.formData.append(`earlier.${number}`, action));
});

// A key that is held down is one press.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
});

// The address says how the last click went. That is told once, and not again after a reload or Back.
const address = new URL(location);
if (address.searchParams.has("outcome")) {
  address.searchParams.delete("outcome");
  address.searchParams.delete("steps");
  history.replaceState(null, "", address);
}

// Back may bring a page from the browser's memory, with an old cart and an old notice.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  form?.reset();
  location.reload();
});

// The server marks the button that keeps the focus. It also keeps its place in the window, ready for the next press.
const stays = document.querySelector("button[autofocus]");
if (stays && stays.value === last?.action) {
  const offset = () => stays.getBoundingClientRect().top - last.top;
  stays.focus({ preventScroll: true });
  // Where the page cannot scroll that far, it gets more room below or above.
  document.body.style.minHeight = `${scrollY + offset() + innerHeight}px`;
  scrollBy(0, offset());
  if (offset() < -1) document.querySelector(".frame").style.marginBottom = `${-offset()}px`;
  document.querySelector(".notice.warning")?.scrollIntoView({ block: "nearest" });
}
