// Chooses the view from the address, and keeps the token and the theme.

import { Refusal, get } from "./api.js";
import { change } from "./change.js";
import { compose } from "./compose.js";
import { button, empty, field, fill, h, problem, prose, waiting } from "./dom.js";
import { inbox } from "./inbox.js";
import { insights } from "./insights.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let leaving = new AbortController();

async function route() {
  const given = /^#token=(\w+)$/.exec(location.hash);
  if (given) {
    localStorage.setItem("token", given[1]);
    history.replaceState(null, "", sessionStorage.getItem("place") || "#/inbox");
  }
  sessionStorage.setItem("place", location.hash);
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, page, argument = ""] = location.hash.split("?")[0].split("/");
  const view = page === "insights" ? insights : page === "new" ? compose : argument ? change : inbox;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${view === inbox ? "inbox" : page}` ? "page" : null;
  }
  const root = h("div", {}, waiting("Loading"));
  fill(main, root);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  const open = (/** @type {Status} */ status) => (
    showRepository(status),
    view(root, signal, argument, status)
  );
  await get("status", signal)
    .then(open)
    .catch((error) => {
      if (signal.aborted) return;
      const isMissing = error instanceof Refusal && error.status === 404;
      fill(
        root,
        problem(error),
        isMissing ? h("a", { href: "#/inbox" }, "Go to the inbox") : button("Try again", route),
      );
    });
}

/** @param {Status} status */
function showRepository({ repository, target }) {
  document.title = `${repository} · git-agent`;
  fill(/** @type {Element} */ (document.getElementById("repository")), `${repository} · ${target}`);
}

function askForToken() {
  leaving.abort();
  const input = h("input", { type: "password", autocomplete: "off", required: true });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = `token=${/(\w+)\W*$/.exec(input.value)?.[1]}`;
  };
  const explanation = prose(
    "Each start of `git agent serve` prints a link with a new token. Open that link, or paste it here.",
  );
  const form = h(
    "form",
    { submit },
    field("Link or token", input),
    h("button", { class: "primary" }, "Unlock"),
  );
  fill(main, empty("This page needs its token", h("p", {}, explanation), form));
  input.focus();
}

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme")?.addEventListener("click", () => {
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
});
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
addEventListener("locked", askForToken);
route();
