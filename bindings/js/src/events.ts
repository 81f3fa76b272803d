/** Gives the names and data of the whole events in each piece of a body. */
export function eventDecoder() {
  const decoder = new TextDecoder();
  let [rest, name, data] = ["", "", ""];
  return (bytes: Uint8Array) => {
    const events: [name: string, data: string][] = [];
    const lines = decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      else if (line.startsWith("data:")) data += line.slice(5);
      else if (!line.trim()) {
        if (data) events.push([name, data]);
        name = data = "";
      }
    }
    return events;
  };
}
