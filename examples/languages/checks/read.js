// Answers each line of standard input with what the compiled reader in argv[2] makes of it.
import { readFileSync } from "node:fs";

const events = await import(process.argv[2]);
const bytes = (headers) => Object.fromEntries(headers.map(([name, value]) => [name, Uint8Array.from(value)]));

for (const line of readFileSync(0, "utf8").split("\n").filter(Boolean)) {
  const { type, version, payload, headers } = JSON.parse(line);
  try {
    const read = headers ? events.readEnvelope(bytes(headers)) : events.decode(type, version, payload).data;
    const json = JSON.stringify({ read }, (_, value) => (typeof value === "bigint" ? `bigint:${value}` : value));
    console.log(json.replace(/"bigint:(-?\d+)"/g, "$1"));
  } catch (error) {
    if (!(error instanceof events.DecodeError)) throw error;
    console.log(JSON.stringify({ error: error.name, path: error.path ?? "", message: error.message }));
  }
}
