// Runs the steps that program.py wrote. NaN is unknown, as is all that is made of it.

const OPERATORS = new Map(Object.entries({
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b,
  "^": Math.pow, max: Math.max, min: Math.min, negate: (a) => -a, "!": (a) => a === 0,
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
  "==": (a, b) => a === b, "!=": (a, b) => a !== b,
  "&": (a, b) => a !== 0 && b !== 0, "|": (a, b) => a !== 0 || b !== 0,
  log: Math.log, log2: Math.log2, log10: Math.log10, log1p: Math.log1p,
  exp: Math.exp, sqrt: Math.sqrt, abs: Math.abs, expit: (a) => 1 / (1 + Math.exp(-a)),
}));

const entryFor = (pairs, key) => pairs.find(([own]) => own === key);

// Each kind of step takes `use`, which gives the value of an earlier step, and the record.
const STEPS = {
  constant: (use, record, value) => value ?? NaN,
  sum: (use, record, weights, parts) => parts.reduce((sum, part, at) => sum + weights[at] * use(part), 0),
  apply(use, record, operator, steps) {
    const operands = steps.map(use);
    return operands.some(Number.isNaN) ? NaN : Number(OPERATORS.get(operator)(...operands));
  },
  number(use, record, column, missing, usual, codes) {
    const given = record.get(column) ?? null, value = Number(given);
    if (given === null) return use(missing);
    const code = entryFor(codes, value);
    if (code) return use(code[1]);
    return !Number.isFinite(value) ? NaN : usual === null ? value : use(usual);
  },
  level(use, record, column, missing, other, levels) {
    const label = record.get(column) ?? null;
    return use(label === null ? missing : entryFor(levels, label)?.[1] ?? other);
  },
  range(use, record, step, cuts, results, codes) {
    const value = use(step), code = entryFor(codes, value);
    if (Number.isNaN(value)) return NaN;
    return (code ? code[1] : results[cuts.filter((cut) => value >= cut).length]) ?? NaN;
  },
};

// A record is a Map by column. null is a missing value, and `true` a label that is not listed.
// A step is worked out when it is first needed.
class Calculation {
  constructor(steps, record) {
    Object.assign(this, { steps, record, values: new Map(), inputs: new Map() });
  }

  value(step) {
    if (!this.values.has(step)) {
      const [kind, ...rest] = this.steps[step], inputs = [];
      const use = (earlier) => {
        inputs.push(earlier);
        return this.value(earlier);
      };
      this.values.set(step, STEPS[kind](use, this.record, ...rest));
      this.inputs.set(step, inputs);
    }
    return this.values.get(step);
  }

  // The columns that leave a step without a value: those beneath each step where that began.
  columnsAtFault(last) {
    const hasFailed = (step) => this.steps[step][0] !== "constant" && !Number.isFinite(this.value(step));
    const failed = this.reach([last], hasFailed);
    const origins = failed.filter((step) => !this.inputs.get(step).some(hasFailed));
    const readings = this.reach(origins, () => true).map((step) => this.steps[step]);
    return new Set(readings.filter(([kind]) => kind === "number" || kind === "level").map(([, column]) => column));
  }

  // These steps, and those that they used by way of steps that pass the test.
  reach(starts, passes) {
    const found = new Set(starts);
    for (const step of found) this.inputs.get(step).filter(passes).forEach((each) => found.add(each));
    return [...found];
  }
}
