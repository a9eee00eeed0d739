// The site works without this. It lets a click on an option's radio input, as some agents make, choose the option.
document.documentElement.classList.add("scripted");
document.addEventListener("click", (event) => {
  if (!event.target.matches(".choice > input")) return;
  // The next page moves the dot. If it moved here, Back would bring this page with the wrong one.
  event.preventDefault();
  event.target.nextElementSibling.requestSubmit();
});
