import { useStream } from "jsondrip/react";
import { createElement as element, memo, useEffect } from "react";
import { createRoot } from "react-dom/client";

/** How often each row was rendered with its last field in place, by its number. */
window.finishedRenders = [];

const Row = memo(({ row, index }) => {
  if (row.last) window.finishedRenders[index] = (window.finishedRenders[index] ?? 0) + 1;
  return element("li", null, row.text);
});

function List() {
  const { state, error, isRunning, start } = useStream();
  useEffect(() => start(location.pathname + "/body"), [start]);
  const rows = state?.value?.rows ?? [];
  return element(
    "ol",
    { title: error?.kind ?? (isRunning ? "running" : state?.status) },
    rows.map((row, index) => element(Row, { key: index, row, index })),
  );
}

window.root = createRoot(document.querySelector("main"));
window.root.render(element(List));
