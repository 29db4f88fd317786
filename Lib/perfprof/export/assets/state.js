// What the reader has chosen. It lives in the URL, so that it survives Back,
// Forward and a reload, and can be sent to someone else.

const DEFAULTS = {
  view: "default", process: "", thread: "", state: "", by: "", side: "",
  inverted: "", unfolded: "", from: "", to: "", search: "", paths: "",
  // Functions by number: those from the root to the zoomed box, and the chosen one.
  zoom: "", chosen: "", kinds: "", sort: "self",
  ...data.defaults,
};

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = {};
  for (const [name, usual] of Object.entries(DEFAULTS)) {
    const control = byId(name);
    const value = given.get(name) ?? usual;
    const isValid = !control?.options || [...control.options].some((o) => o.value === value);
    state[name] = isValid ? value : usual;
  }
  if (!data.functions[state.chosen]?.label) state.chosen = "";
  return state;
}

// Typing replaces the last step of history, rather than adding one for each key.
function update(changes, { replace = false } = {}) {
  const state = Object.entries({ ...shown.state, ...changes });
  const query = new URLSearchParams(state.filter(([name, value]) => value !== DEFAULTS[name]));
  if (`${query}` === location.hash.slice(1)) return;
  history[replace ? "replaceState" : "pushState"](null, "", `#${query}`);
  render();
}

function showState(state) {
  for (const [name, value] of Object.entries(state)) {
    const control = byId(name);
    if (control?.type === "checkbox") control.checked = value !== "";
    else if (control && control.value !== value) control.value = value;
  }
}
