// Conveniences only: every page works without them.
const each = (selector, use) => document.querySelectorAll(selector).forEach(use);

each("[data-events]", (box) => {
  const events = new EventSource(box.dataset.events);
  events.addEventListener("finished", () => location.reload());
  events.addEventListener("progress", ({ data }) => {
    const now = JSON.parse(data);
    box.querySelector(".badge").textContent = now.status === "queued" ? "Queued" : "Running";
    box.querySelector("[data-reason]").textContent = now.waiting_for ? `Waiting: ${now.waiting_for}` : "";
    if (now.rows) box.querySelector("progress").value = now.scored + now.failed;
  });
});

each("iframe", (frame) => {
  const fit = () => {
    const root = frame.contentDocument?.documentElement;
    if (root?.offsetHeight > 50) frame.style.height = `${root.offsetHeight + 4}px`;
  };
  frame.addEventListener("load", fit);
  addEventListener("resize", fit);
  fit();
});

each("[data-kinds]", (list) => {
  const [pattern, input] = [list.firstElementChild, list.closest("form").elements.file];
  const choice = ({ name }) => {
    const label = pattern.cloneNode(true);
    const tells = (option) => option.dataset.endings?.split(" ").some((end) => end && name.toLowerCase().endsWith(end));
    label.querySelector("span").textContent = `Kind of ${name}`;
    label.querySelector("select").value = [...label.querySelectorAll("option")].find(tells)?.value ?? "";
    return label;
  };
  input.addEventListener("change", () => {
    list.replaceChildren(...(input.files.length ? [...input.files].map(choice) : [pattern]));
  });
});

each(".drop", (zone) => {
  const input = zone.querySelector("input");
  zone.addEventListener("dragover", (event) => event.preventDefault());
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change"));
  });
});

each("form[data-busy]", (form) => {
  const note = form.appendChild(Object.assign(document.createElement("span"), { role: "status" }));
  form.addEventListener("submit", () => (note.textContent = form.dataset.busy));
});

each("form[data-confirm]", (form) => {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
});

each("[data-back]", (link) => {
  link.addEventListener("click", (event) => history.length > 1 && (event.preventDefault(), history.back()));
});
