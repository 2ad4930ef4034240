// Prints the errors that AsyncAPI's own parser finds in a file, or else its channels and their messages.
import { readFileSync } from "node:fs";

import { Parser } from "@asyncapi/parser";

const { document, diagnostics } = await new Parser().parse(readFileSync(process.argv[2], "utf8"));
for (const { severity, path, message } of diagnostics) {
  if (severity === 0 || message.includes("example")) console.log("error", path.join("/"), message);
}
for (const channel of document?.channels() ?? []) {
  console.log(channel.address(), ...channel.messages().map((message) => message.title()));
}
