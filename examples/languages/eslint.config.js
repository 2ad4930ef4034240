import js from "@eslint/js";
import ts from "typescript-eslint";

const names = `addEventListener console document getSelection history HTMLAnchorElement location navigator process
  requestAnimationFrame scrollTo URL URLSearchParams`;
const globals = Object.fromEntries(names.split(/\s+/).map((name) => [name, "readonly"]));

export default [
  js.configs.recommended,
  ...ts.configs.recommended,
  { languageOptions: { globals } },
  // The export adds the code that calls it.
  { files: ["**/reader.ts"], rules: { "@typescript-eslint/no-unused-vars": ["error", { varsIgnorePattern: "^readPayload$" }] } },
];
