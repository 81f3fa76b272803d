import { once } from "node:events";
import { createServer } from "node:http";

export const event = (name, data) => `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;

/** Each patch is `[op, path, value]`. */
export const patches = (...all) =>
  event(
    "patches",
    all.map(([op, path, value]) => ({ op, path, value })),
  );

/** The address of a loopback server that ends with the test. */
export async function serve(test, handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  test.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
