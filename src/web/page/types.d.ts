// What the page reads of the API's answers.

type Child = Node | string | number | null | undefined | false | Child[];
type View = (root: HTMLElement, signal: AbortSignal, argument: string, status: Status) => Promise<void>;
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
  turns: { trigger: string; note?: string }[];
}
interface Draft {
  draft: string;
  intent: Intent;
  trace: {
    model_said: string | null;
    decisions: { field: string; value: string; kept: boolean; reason: string }[];
  };
}
/** A draft as the browser keeps it, with the words and the settings that it was made of. */
interface KeptDraft extends Draft {
  from: string;
  settings: string;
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
interface UnrunLines {
  path: string;
  lines: number[];
}
interface Review {
  review_result: string;
  next_step: string;
  recommend_continue: boolean;
  notes: string;
}
interface Proof {
  criteria?: { text: string; command?: string }[];
  mutants?: { caught: number; tried: number };
  behaviour?: { same: number; examples?: string[] }[];
}
interface CriterionStanding {
  text: string;
  standing: "proven" | "kept" | "unproven";
  reason: string;
  tests: { name: string }[];
}
interface LinePlace {
  path: string;
  /** The contents in which `line` counts. */
  blob: string;
  line: number;
  is_old: boolean;
}
interface Mark extends LinePlace {
  title: string;
  text: string;
}
interface Evidence {
  proof?: Proof;
  verifier_result: CheckResult[];
  uncovered: string[];
  unreached?: { lines?: UnrunLines[] };
  review: Review | null;
  deep_review: { model: string } | null;
  code_sent_to?: string[];
  comparison?: WriterComparison;
}
interface WriterComparison {
  attempts: { number: number; writer: string; stop_reason: string; ref?: string }[];
  pairs?: { attempts: number[]; result: string; differences?: string[] }[];
  winner?: { attempt: number; reason: string };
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
interface Row {
  name: string;
  id: string | null;
  branch: string;
  request: string;
  needs: string;
  tier: string;
  reason: string;
  created_at: string | null;
}
interface FileState {
  mode: string;
  blob: string;
}
interface ChangedFile {
  path: string;
  old_path: string | null;
  tier: string;
  reason: string;
  before: FileState | null;
  after: FileState | null;
}
interface Line {
  old: number | null;
  new: number | null;
  text: string;
  colours?: [number, number, string][];
  changed?: [number, number][];
}
interface Diff {
  kind: "text" | "binary" | "too_large";
  bytes: number[];
  lines: Line[];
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
interface Task {
  id: string;
  request: string;
  state: string;
  stop_reason: string | null;
  tier: string;
  created_at: string | null;
  cost: Cost;
  worktree: string | null;
  intent: Intent;
  evidence: Evidence | null;
  criteria: CriterionStanding[];
  reviews: { reviewer: string; decision: string; signed: boolean; note: string | null; created_at: string }[];
  turns: Turn[];
  transitions: { state: string; reason: string; at: string }[];
  round: number;
  round_limit: number;
}
interface Change {
  commit: string;
  branch: string | null;
  target: string;
  subjects: string[];
  merged: boolean;
  busy: boolean;
  gate: Verdict;
  conflicts: string[];
  files: ChangedFile[];
  since_last_review: ChangedFile[] | null;
  evidence_is_current: boolean;
  marks: Mark[];
  test_places: Record<string, LinePlace>;
  approved: boolean;
  publish: string | null;
  failure: Problem | null;
  approval: { signed: boolean; command: string; by_an_author: boolean };
  task: Task | null;
}

type FeedEvent =
  | { type: "step"; text: string; at?: string }
  | { type: "prompted"; at: string }
  | { type: "text" | "output" | "info" | "notice"; text: string }
  | { type: "running"; text: string }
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
  criteria_proven: Share;
  criteria_kept: Share;
  stop_reasons: Record<string, number>;
  tiers: Record<string, number>;
  cost: Cost;
}
interface Insights extends Figures {
  period: string;
  over_time: (Figures & { start: string })[];
}

// The page's own state.

interface Said {
  answer?: string;
  /** The question that `answer` was given to, with its choices. */
  question?: string;
  corrections: string[];
}
interface Standing {
  read: Change;
  latest: Change;
  isBusy: boolean;
}
interface LineNote {
  id: string;
  path: string;
  /** The state of the file that `line` counts in. */
  blob: string;
  line: number;
  isOld: boolean;
  code: string;
  text: string;
}
/** A note with the path and the line that it has now. An outdated one keeps its old ones. */
interface PlacedNote extends LineNote {
  isOutdated: boolean;
}
type LineNotes = ReturnType<typeof import("./notes.js").lineNotes>;
interface SentNotes {
  general: string;
  lines: LineNote[];
}
/** Posts to one of the task's routes, and shows what comes of it. */
type Act = (route: string, body?: object, sent?: SentNotes | null) => Promise<void>;
interface Shown {
  /** The ways to look at the change, by their names. The first is shown at first. */
  sets: Record<string, ChangedFile[]>;
  marks: Mark[];
  unrun: UnrunLines[];
  tests: LinePlace[];
  /** The paths that have changed since the page was opened. */
  moved: string[];
}
interface FileContext {
  signal: AbortSignal;
  notes: LineNotes;
  isSplit: () => boolean;
  isViewed: (file: ChangedFile) => boolean;
  setViewed: (file: ChangedFile, is: boolean) => void;
}
interface DiffView {
  isSplit: boolean;
  isWhole: boolean;
  /** The unchanged lines that were asked for. */
  opened: Set<Line>;
  marks: Mark[];
  unrun: Set<number>;
  notes: PlacedNote[];
  editor: (note: PlacedNote) => Child;
  redraw: () => void;
}
