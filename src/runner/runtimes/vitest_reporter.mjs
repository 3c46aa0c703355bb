// Vitest loads a reporter through Vite, which cannot run CommonJS. `runners/vitest.cjs` has the class.
export default globalThis[Symbol.for("git-agent.vitest-reporter")];
