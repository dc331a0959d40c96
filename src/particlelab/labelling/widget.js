// Renders the state of LabellingWidget (widget.py), and sends it key presses and clicks.
// User-provided text is inserted only as textContent, never as HTML.

const HELP_TEXT =
  "Click an image, then use the keyboard. Enter: accept the suggestion. u: unsure. z: undo. " +
  "n: type a new or existing class. Arrow and Page keys: move.";

function appendElement(parent, tagName, className, textContent = "") {
  const element = Object.assign(document.createElement(tagName), { className, textContent });
  return parent.appendChild(element);
}

function renderWidget({ model, el }) {
  const root = appendElement(el, "div", "pl-labeller");
  root.tabIndex = 0;
  root.dataset.lmSuppressShortcuts = "true"; // Disables JupyterLab's keyboard shortcuts.
  const classButtons = appendElement(root, "div", "pl-classes");
  const grid = appendElement(root, "div", "pl-grid");
  const footer = appendElement(root, "div", "pl-footer");
  const classInput = appendElement(footer, "input", "pl-class-input");
  classInput.placeholder = "n: type a class";
  const statusLine = appendElement(footer, "span", "pl-status");
  const errorLine = appendElement(root, "div", "pl-error");
  appendElement(root, "div", "pl-help", HELP_TEXT);

  // The kernel uses these to restore the order of this view's messages.
  const senderId = String(Math.random());
  let sequenceNumber = 0;

  function sendAction(action) {
    model.send({ sender_id: senderId, sequence_number: sequenceNumber++, action });
    root.focus({ preventScroll: true });
  }

  function handleKeyDown(event) {
    if (event.target === classInput) {
      if (event.key === "Enter" || event.key === "Escape") {
        sendAction({ label: event.key === "Enter" ? classInput.value : "" });
        classInput.value = "";
        event.preventDefault();
      }
    } else {
      const isNavigation = event.key === "Tab" || (event.shiftKey && event.key === "Enter");
      const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z");
      if (isNavigation || isShortcut) return; // Handled by the browser or the notebook.
      event.preventDefault();
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      if (key === "n") classInput.focus();
      else sendAction({ key });
    }
    event.stopPropagation();
  }

  function renderState() {
    const view = model.get("view");
    classButtons.replaceChildren();
    for (const [key, label] of [...view.classes, ["u", "unsure"]]) {
      const button = appendElement(classButtons, "button", "pl-class");
      appendElement(button, "kbd", "", key);
      appendElement(button, "span", "", label);
      button.onclick = () => sendAction({ label });
    }
    grid.replaceChildren();
    model.get("tiles").forEach((tile, index) => {
      const className = index === view.cursor ? "pl-tile pl-current" : "pl-tile";
      const cell = appendElement(grid, "div", className);
      cell.title = view.ids[index];
      cell.onclick = () => sendAction({ tile_index: index });
      if (tile.png) {
        appendElement(cell, "img", "").src = `data:image/png;base64,${tile.png}`;
        const scaleBar = appendElement(cell, "div", "pl-scale-bar", tile.scaleBarText);
        scaleBar.style.width = `${100 * tile.scaleBarFraction}%`;
      } else {
        appendElement(cell, "div", "pl-error", "Unreadable");
      }
      const [label, suggestion] = [view.labels[index], view.suggestions[index]];
      if (label) appendElement(cell, "div", "pl-caption pl-label", label);
      else if (suggestion) appendElement(cell, "div", "pl-caption pl-suggestion", `${suggestion}?`);
      else appendElement(cell, "div", "pl-caption");
    });
    statusLine.textContent = view.status;
    errorLine.textContent = view.errorMessage;
  }

  root.addEventListener("keydown", handleKeyDown);
  model.on("change:view", renderState);
  model.on("change:tiles", renderState);
  renderState();
}

export default { render: renderWidget };
