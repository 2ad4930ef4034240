import js from "@eslint/js";
import ts from "typescript-eslint";

const globals = { console: "readonly", document: "readonly", process: "readonly" };

export default [
  js.configs.recommended,
  ...ts.configs.recommended,
  { languageOptions: { globals } },
  // The export adds the code that calls it.
  { files: ["**/reader.ts"], rules: { "@typescript-eslint/no-unused-vars": ["error", { varsIgnorePattern: "^readPayload$" }] } },
];
