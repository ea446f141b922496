// A feed's week: a row for each day and a cell for each hour.

const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

function weekCell([published, planned, nextPoll]) {
  const most = Math.max(...published);
  const hourName = (hour) => `${DAYS[Math.floor(hour / 24)]} ${hour % 24}:00`;
  const cells = published.map((entries, hour) =>
    element("i", {
      class: planned[hour] ? "polled" : "",
      style: `--heat: ${entries ? Math.round(20 + (80 * entries) / most) : 0}%`,
      title: `${hourName(hour)}: ${entries} published, ${planned[hour]} planned`,
    }),
  );
  const rows = DAYS.flatMap((day, row) => [
    element("b", {}, day[0]),
    ...cells.slice(24 * row, 24 * (row + 1)),
  ]);
  const axis = ["", 0, 6, 12, 18].map((hour) => element("span", {}, String(hour)));
  const label = most ? `Busiest on ${hourName(published.indexOf(most))}` : "No dated entry yet";
  const next = nextPoll && `Next poll ${nextPoll.slice(0, 16).replace("T", " ")} UTC`;
  const map = element("div", { class: "heat", role: "img", "aria-label": label }, ...rows, ...axis);
  return element("div", {}, map, element("small", {}, next));
}

function feedCell([name, url, trouble]) {
  const lines = [name === url ? null : url, trouble].filter(Boolean);
  return element("div", {}, outsideLink(url, name), ...lines.map((line) => element("small", {}, line)));
}
