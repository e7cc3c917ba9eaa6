// The body of the onload handler of the labelling widget's image, which is replaced at every turn.
// The field is never replaced, so it keeps the focus. Its text goes to the kernel in one message with the
// action: a Text widget's own "submit" can overtake the last letters typed.
const root = this.closest(".strcr-labeller");
const field = root.querySelector(".strcr-answer");
const channel = root.querySelector(".strcr-channel input");
const send = (action) => {
  channel.value = JSON.stringify([Number(this.dataset.turn), action, field.value]);
  channel.dispatchEvent(new Event("change", { bubbles: true }));
  field.focus();
};
field.value = this.dataset.text;
if (document.activeElement === field) field.select();
field.onkeydown = (event) => {
  const action = { Enter: "accept", ArrowDown: "skip", ArrowUp: "undo" }[event.key];
  if (!action || event.isComposing || event.shiftKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) send(action);
};
for (const button of root.querySelectorAll("button[data-action]")) {
  button.onclick = () => send(button.dataset.action);
}
