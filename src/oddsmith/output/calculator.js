"use strict";
// Runs the steps that calculator.py wrote. NaN is unknown, as is all that is made of it.
(() => {
  const model = JSON.parse(document.getElementById("model").textContent);
  const DAY = 86400000;
  const OPERATORS = new Map(Object.entries({
    "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b,
    "^": Math.pow, max: Math.max, min: Math.min, negate: (a) => -a, "!": (a) => a === 0,
    "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
    "==": (a, b) => a === b, "!=": (a, b) => a !== b,
    "&": (a, b) => a !== 0 && b !== 0, "|": (a, b) => a !== 0 || b !== 0,
    log: Math.log, log2: Math.log2, log10: Math.log10, log1p: Math.log1p,
    exp: Math.exp, sqrt: Math.sqrt, abs: Math.abs,
  }));
  const lookUp = (pairs, key) => pairs.find(([own]) => own === key);

  // A record is a Map by column. null is a missing value, and `true` a label that is not listed.
  function run(record) {
    const values = [];
    const STEPS = {
      constant: (value) => value ?? NaN,
      sum: (weights, parts) => parts.reduce((sum, part, at) => sum + weights[at] * values[part], 0),
      apply(operator, places) {
        const operands = places.map((place) => values[place]);
        return operands.some(Number.isNaN) ? NaN : Number(OPERATORS.get(operator)(...operands));
      },
      number(column, missing, usual, codes) {
        const given = record.get(column) ?? null, value = Number(given);
        if (given === null) return values[missing];
        const code = lookUp(codes, value);
        if (code) return values[code[1]];
        return !Number.isFinite(value) ? NaN : usual === null ? value : values[usual];
      },
      level(column, missing, other, levels) {
        const label = record.get(column) ?? null;
        return values[label === null ? missing : lookUp(levels, label)?.[1] ?? other];
      },
      range(place, cuts, results, codes) {
        const value = values[place], code = lookUp(codes, value);
        if (Number.isNaN(value)) return NaN;
        return (code ? code[1] : results[cuts.filter((cut) => value >= cut).length]) ?? NaN;
      },
    };
    for (const [kind, ...rest] of model.steps) values.push(STEPS[kind](...rest));
    return values;
  }

  const element = (id) => document.getElementById(id);
  const day = (days) => new Date(Math.round(days) * DAY).toISOString().slice(0, 10);
  const plain = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
  const spelt = (field, value) => field.kind === "date" ? day(value) : field.kind === "number" ? plain(value, 8) : value;

  function shown(value) {
    if (!model.risks) return plain(value, 4);
    if (value < 0.0005 || value > 0.9995) return value < 0.5 ? "under 0.1%" : "over 99.9%";
    return `${(100 * value).toFixed(1)}%`;
  }

  function read(field, input) {
    if (field.kind === "level") {
      const at = input.selectedIndex;
      return at < field.levels.length ? field.levels[at] : field.open && at === field.levels.length ? true : null;
    }
    if (input.value === "") return input.validity.badInput ? NaN : null;
    return field.kind === "date" ? input.valueAsNumber / DAY : Number(input.value);
  }

  function warningFor(field, value, isKnown) {
    if (Number.isNaN(value)) return "This is not a number.";
    if (value === null) return isKnown ? "Not given: the model fills it in." : "";
    if (!field.range || field.codes.includes(value)) return "";
    const [low, high] = field.range;
    return value < low || value > high
      ? `Outside the training range, ${spelt(field, low)} to ${spelt(field, high)}. The result may not hold.` : "";
  }

  // Each column against its typical value, on the scale on which effects add up.
  function drivers(record, values) {
    const likeliest = model.results.reduce((best, each) => values[each[0]] > values[best[0]] ? each : best)[0];
    const score = (found) => model.scores.length === 1
      ? found[model.scores[0]] : Math.log(found[likeliest] / (1 - found[likeliest]));
    return model.fields.filter((field) => field.typical !== null)
      .map((field) => [field, score(values) - score(run(new Map([...record, [field.name, field.typical]])))])
      .filter(([, change]) => Math.abs(change) > 1e-9)
      .sort((one, other) => Math.abs(other[1]) - Math.abs(one[1])).slice(0, 8);
  }

  function showDrivers(found) {
    element("drivers").replaceChildren(...found.map(([field, change]) => {
      const item = document.createElement("li"), bar = document.createElement("span");
      const size = model.risks ? `${plain(Math.exp(change))} times the odds` : `${change > 0 ? "+" : ""}${plain(change)}`;
      bar.className = change > 0 ? "bar up" : "bar down";
      bar.style.width = `${100 * Math.abs(change / found[0][1])}%`;
      item.append(`${field.label}: ${size}, against ${spelt(field, field.typical)}`, bar);
      return item;
    }));
    element("why").hidden = !found.length;
  }

  function update() {
    const record = new Map(model.fields.map((field, at) => [field.name, read(field, element(`field-${at}`))]));
    const values = run(record), isKnown = Number.isFinite(values[model.results[0][0]]);
    const warnings = model.fields.map((field) => warningFor(field, record.get(field.name), isKnown));
    warnings.forEach((text, at) => { element(`warning-${at}`).textContent = text; });
    model.results.forEach((places, at) => {
      const [value, lower, upper] = places.map((place) => values[place]), output = element(`result-${at}`);
      output.textContent = isKnown ? shown(value) : "none";
      Object.assign(output.dataset, { value, lower: lower ?? "", upper: upper ?? "" });
      element(`interval-${at}`).textContent = isKnown && Number.isFinite(lower + upper)
        ? `95% interval ${shown(lower)} to ${shown(upper)}` : "";
    });
    element("points").textContent = isKnown && model.points !== null ? `${plain(values[model.points], 5)} points` : "";
    element("caution").textContent = !isKnown ? "Give every value that the model needs, within what it can score."
      : warnings.some((text) => text.startsWith("Outside")) ? "Warning: a value is outside the training range." : "";
    showDrivers(isKnown ? drivers(record, values) : []);
  }

  model.fields.forEach((field, at) => {
    const input = element(`field-${at}`);
    if (field.kind === "level") {
      input.selectedIndex = field.typical === null ? input.length - 1 : field.levels.indexOf(field.typical);
    } else if (field.typical !== null) {
      input.value = field.kind === "date" ? day(field.typical) : Number(field.typical.toPrecision(12));
    }
    if (field.range) element(`range-${at}`).textContent = `${field.range.map((end) => spelt(field, end)).join(" to ")} in training`;
  });
  document.addEventListener("input", update);
  document.addEventListener("change", update);
  update();
})();
