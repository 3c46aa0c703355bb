// What the page reads of the API's answers. docs/api.md has their whole shapes.

type Child = Node | string | number | null | undefined | false | Child[];
type View = (root: HTMLElement, signal: AbortSignal, argument: string) => Promise<void>;
type Generation = Record<string, number | boolean>;
interface Problem {
  message: string;
  hint?: string | null;
}

interface Status {
  repository: string;
  target: string;
  model: string;
  rounds: number;
  generation: Generation;
}
interface Cost {
  tokens_in: number;
  tokens_out: number;
  model_seconds: number;
  check_seconds: number;
  rounds: number;
}
interface Question {
  text: string;
  choices: string[];
  answer: string | null;
}
interface Intent {
  request: string;
  requester: string;
  understanding: string;
  assumptions: string[];
  business_constraints: string[];
  success_criteria: { text: string; check: string | null }[];
  files: string[];
  question?: Question;
  turns: { note?: string }[];
}
interface Draft {
  draft: string;
  intent: Intent;
  trace: {
    model_said: string | null;
    decisions: { field: string; value: string; kept: boolean; reason: string }[];
  };
}
interface CheckResult {
  name: string;
  command: string;
  before: string;
  after: string;
  output?: string;
  tests: { passed: number } | null;
  by_test?: { proofs?: string[] };
}
interface Review {
  review_result: string;
  next_step: string;
  recommend_continue: boolean;
  notes: string;
}
interface Finding {
  pass: string;
  path: string;
  line: number;
  message: string;
}
interface Evidence {
  verifier_result: CheckResult[];
  uncovered: string[];
  review: Review | null;
  deep_review: { model: string; findings: Finding[] } | null;
  code_sent_to?: string[];
}
interface Blocker {
  code: string;
  message: string;
  fix: string;
}
interface Verdict {
  allowed: boolean;
  tier: string;
  blockers: Blocker[];
  notices: string[];
}
interface Listed {
  id: string;
  request: string;
  branch: string;
  state: string;
  stop_reason: string | null;
  tier: string;
  changed_files: string[];
  created_at: string | null;
  merged: boolean;
  cost: Cost;
}
interface ChangedFile {
  path: string;
  tier: string;
  reason: string;
  modes: (string | null)[];
  patch: string | null;
  too_large: boolean;
}
interface Run {
  stop_reason: string;
  edit: { path: string; added: number; removed: number }[];
  cost: Cost;
}
interface Turn {
  turn_id: number;
  trigger: string;
  note?: string;
  stated_understanding: string;
  stated_assumption: string;
  created_at: string;
  runs: Run[];
}
interface Task extends Listed {
  target: string;
  commit: string;
  busy: boolean;
  worktree: string | null;
  intent: Intent;
  evidence: Evidence | null;
  gate: Verdict;
  files: ChangedFile[];
  criteria: { text: string; proven: boolean; reason: string }[];
  reviews: { reviewer: string; decision: string; signed: boolean; note: string | null; created_at: string }[];
  turns: Turn[];
  transitions: { state: string; reason: string; at: string }[];
  round: number;
  round_limit: number;
  approval: { signed: boolean; command: string };
}
/** Posts to one of the task's routes, and shows what comes of it. Resolves to whether it worked. */
type Act = (route: string, body?: object) => Promise<boolean>;

type FeedEvent =
  | { type: "step" | "text" | "output" | "info" | "notice"; text: string }
  | { type: "progress"; done: number; total: number; unit: string }
  | { type: "committed" }
  | { type: "end"; error: Problem | null };

interface Share {
  count: number;
  of: number;
  rate: number | null;
}
interface Figures {
  tasks: number;
  intent_correction: Share;
  questions: Share;
  question_turns: Record<string, number>;
  verification_coverage: Share;
  stop_reasons: Record<string, number>;
  tiers: Record<string, number>;
  cost: Cost;
}
interface Insights extends Figures {
  period: string;
  over_time: (Figures & { start: string })[];
}
