import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["src/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["src/**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["tests/**/*.cjs", "benches/*.cjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
