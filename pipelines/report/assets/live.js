// Ask for the document again and again. The server sends it only when it has changed.

const PAUSE_MS = 300;

function showPulse(state) {
  const pulse = document.getElementById("pulse");
  if (pulse.dataset.value !== state) pulse.textContent = pulse.dataset.value = state;
}

function keepReading(fresh) {
  const { id, part, view, params } = currentRoute();
  // An empty address means the newest part, which may be about to change.
  if (part && !id) replaceRoute(view, params);
  // A run that ends takes over its site's id, so its elements stay, and the focus in them.
  if (!part?.id.endsWith("@live") || fresh.getElementById(part.id)) return;
  document.getElementById(part.id.replace(/@live$/, ""))?.remove();
  for (const named of [part, ...part.querySelectorAll("[id]")]) {
    named.id = named.id.replace("@live", "");
  }
}

async function follow() {
  let version = "";
  for (;;) {
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    if (document.hidden) continue;
    try {
      const reply = await fetch("/", { headers: { "If-None-Match": version } });
      const html = await reply.text();
      showPulse(reply.ok || reply.status === 304 ? "live" : "offline");
      if (!reply.ok) continue;
      version = reply.headers.get("ETag");
      const fresh = new DOMParser().parseFromString(html, "text/html");
      keepReading(fresh);
      morph(document.body, fresh.body);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error; // That is how fetch says "no server".
      showPulse("offline");
      continue;
    }
    await show();
  }
}

follow();
