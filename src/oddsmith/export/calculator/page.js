// Reads the form and shows the result. Nothing is kept between two updates, so that whatever
// changes a field, the result is always that of the fields as they stand.

const model = JSON.parse(document.getElementById("model").textContent);
const DAY = 86400000, MOST_EFFECTS = 8;
// A longer choice may be cut short in its box, and so is repeated under it.
const LONGEST_CHOICE = 36;
const element = (id) => document.getElementById(id);
const write = (id, text) => {
  // A screen reader would announce text again that was only replaced by itself.
  if (element(id).textContent !== text) element(id).textContent = text;
};
const named = (entries) => new Intl.ListFormat("en").format(entries.map((entry) => entry.field.label));
let acceptsFewValues = false;

// ---- Numbers as they are shown. Thousands have no comma, so that each can be typed as it stands.

const fixed = (value, decimals) => value.toLocaleString("en", {
  minimumFractionDigits: decimals, maximumFractionDigits: decimals, useGrouping: false, signDisplay: "negative",
});
const decimalsFor = (size, digits) => Math.min(12, Math.max(0, digits - 1 - Math.floor(Math.log10(size || 1))));

function spelt(field, value) {
  const choice = field.choices.find((each) => each.value === value);
  if (choice) return choice.text;
  if (field.kind === "date") return new Date(Math.floor(value) * DAY).toISOString().slice(0, 10);
  return String(Number(value.toPrecision(12)));
}

function percentage(share) {
  if (share < 0.0005 || share >= 0.9995) return share < 0.5 ? "under 0.1%" : "over 99.9%";
  return `${fixed(100 * share, 1)}%`;
}

// An estimate and the ends of its interval, all to one precision.
function figures(values) {
  if (model.are_probabilities) return values.map(percentage);
  const [value, lower, upper] = values;
  const decimals = Math.max(decimalsFor(Math.abs(value), 4), upper > lower ? decimalsFor(upper - lower, 2) : 0);
  return values.map((each) => fixed(each, decimals));
}

// ---- The form. An entry has a `value`, which is null if none is given, or else a `problem`.

function readDate(field, input) {
  if (!input.validity.valid) return { problem: "Give a day, a month and a year of four digits, or clear them all." };
  if (input.value === "") return { value: null };
  // The field has the day and the month in the browser's order, which may not be the reader's.
  const note = `${input.valueAsDate.toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" })}.`;
  return { value: input.valueAsNumber / DAY, note };
}

function readNumber(field, input) {
  const text = input.value.trim(), squeezed = (words) => words.toLowerCase().replace(/\s/g, "").replace(",", ".");
  if (text === "") return { value: null };
  const word = field.choices.find((each) => squeezed(each.text) === squeezed(text) && Number.isNaN(Number(each.text)));
  if (word) return { value: word.value, isCode: true };
  // A label may end in a unit too, as in "Bilirubin (mg/dL)".
  const units = [field.unit, /\((\D[^()]*)\)$/.exec(field.label)?.[1].toLowerCase()].filter(Boolean);
  const others = field.choices.length ? ", or press a button under the field" : "";
  const { value, wasOpen, problem } = readNumeral(text, units, field.range)
    ?? { problem: `Type just one number, such as 12 or 2.5${others}.` };
  if (problem) return { problem };
  if (field.absent.includes(value)) return { value: null, note: `${value} means that it is not known.` };
  if (field.choices.some((each) => each.value === value)) {
    return { value, isCode: true, note: `${value} is read as a code, and not as an amount.` };
  }
  return { value, note: Number(text) !== value || (wasOpen && !field.range) ? `Read as ${value}.` : "" };
}

function readChoice(field, input) {
  const { value = null, text = "" } = field.choices[input.selectedIndex - 1] ?? {};
  return { value, note: text.length > LONGEST_CHOICE ? text : "" };
}

function readEntry(field, at) {
  const entry = { choice: readChoice, date: readDate, number: readNumber }[field.kind](field, element(`field-${at}`));
  const isAmount = field.range !== null && typeof entry.value === "number" && !entry.isCode;
  const low = isAmount && (field.kind === "date" ? Math.floor(field.range[0]) : field.range[0]);
  return { field, at, ...entry, isOutside: isAmount && (entry.value < low || entry.value > field.range[1]) };
}

function showEntry(entry, hasResult) {
  const warning = entry.problem ?? (entry.isOutside ? "Outside the training range." : "");
  const isAssumed = hasResult && entry.value === null;
  write(`warning-${entry.at}`, warning);
  write(`note-${entry.at}`, entry.note || (isAssumed ? "Not given, so the model treats it as missing." : ""));
  element(`field-${entry.at}`).setAttribute("aria-invalid", Boolean(entry.problem));
}

// ---- Whether there is a result.

// Gives any calculation that can be made, and any `reason` not to show one.
function calculate(entries) {
  const refusal = () => {
    const faulty = entries.filter((entry) => entry.problem);
    return faulty.length ? { reason: `This cannot be calculated. Check ${named(faulty)}.`, isFault: true } : null;
  };
  if (refusal()) return refusal();
  const blank = entries.filter((entry) => entry.value === null), given = entries.length - blank.length;
  const invitation = blank.length && !given ? { reason: "Enter the values to see a result." } : null;

  const calculation = new Calculation(model.steps, new Map(entries.map((entry) => [entry.field.name, entry.value])));
  const first = model.results[0].steps[0];
  if (!Number.isFinite(calculation.value(first))) {
    if (invitation) return invitation;
    const columns = calculation.columnsAtFault(first), atFault = entries.filter((entry) => columns.has(entry.field.name));
    const needed = atFault.filter((entry) => entry.value === null);
    if (needed.length) return { reason: `This cannot be calculated without ${named(needed)}.` };
    for (const entry of atFault) entry.problem = "The model's equation has no result for this value.";
    return refusal() ?? { reason: "This cannot be calculated from these values.", isFault: true };
  }
  // With most values assumed, the result would be that of an invented case.
  if (given < blank.length && !acceptsFewValues) {
    return { calculation, ...invitation ?? { reason: `${given} of ${entries.length} values given.`, canGoOn: true } };
  }
  return { calculation };
}

// ---- The result.

function showResults(calculation) {
  const results = model.results.map(({ name, steps }, at) => {
    const values = calculation ? steps.map((step) => calculation.value(step)) : [];
    const [text, lower, upper] = calculation ? figures(values) : [""];
    const interval = Number.isFinite(values[1] + values[2]) ? `95% interval ${[...new Set([lower, upper])].join(" to ")}` : "";
    write(`result-${at}`, text);
    write(`interval-${at}`, interval);
    return { name, at, value: values[0], text };
  });
  if (results.length === 1) return;
  const ranked = results.toSorted((one, other) => other.value - one.value);
  write("likeliest", calculation ? `${ranked[0].name}: ${ranked[0].text}` : "");
  ranked.forEach(({ at, value }, rank) => {
    element(`bar-${at}`).style.width = `${100 * (value ?? 0)}%`;
    // Among many classes with no order of their own, the likely ones would be hard to find.
    if (!model.are_ordered && results.length > 5) element(`class-${at}`).style.order = rank;
  });
}

// Every digit, for a program that checks the page against its model.
function recordResults(calculation) {
  model.results.forEach(({ steps }, at) => {
    const [value = NaN, lower = NaN, upper = NaN] = calculation ? steps.map((step) => calculation.value(step)) : [];
    Object.assign(element(`result-${at}`).dataset, { value, lower, upper });
  });
}

function item(text, figure = "") {
  const row = document.createElement("li"), words = document.createElement("span"), size = document.createElement("b");
  words.textContent = text;
  size.textContent = figure;
  row.append(words, size);
  return row;
}

function showCard(calculation) {
  const { points, decimals, parts, grade, reasons } = model.card, value = (step) => calculation.value(step);
  const total = fixed(value(points), decimals);
  write("points", `${total} points${grade ? `, grade ${grade.texts[value(grade.step)]}` : ""}`);
  const losses = reasons.map(([loss, slot, names]) => [value(loss), names[value(slot)]]).filter(([loss]) => loss > 0);
  const texts = losses.sort(([one], [other]) => other - one).slice(0, model.card.most_reasons).map(([, name]) => name);
  element("reasons").replaceChildren(...texts.map((text) => item(text)));
  element("no-reasons").hidden = texts.length > 0;
  element("parts").replaceChildren(...parts.map(([label, step]) => item(label, fixed(value(step), decimals))), item("Total", total));
}

// Each given value against the typical one, on the scale on which effects add up.
function showEffects(calculation, entries) {
  const score = model.compared[Math.max(element("compared")?.selectedIndex ?? 0, 0)];
  const changeFrom = ({ name, typical }) => calculation.value(score)
    - new Calculation(model.steps, new Map([...calculation.record, [name, typical]])).value(score);
  const effects = entries.filter(({ field, value }) => value !== null && field.typical !== null)
    .map((entry) => ({ ...entry, change: changeFrom(entry.field) }))
    .filter(({ change }) => Number.isFinite(change) && Math.abs(change) > 1e-9)
    .sort((one, other) => Math.abs(other.change) - Math.abs(one.change)).slice(0, MOST_EFFECTS);
  const largest = Math.abs(effects[0]?.change);
  element("effects").replaceChildren(...effects.map(({ field, value, change }) => {
    const typical = field.typical_text ?? spelt(field, field.kind === "number" ? Number(field.typical.toFixed(decimalsFor(Math.abs(field.typical), 4))) : field.typical);
    const row = item(`${field.label}: ${spelt(field, value)} against ${typical}`, effectSize(change, largest));
    const bar = row.appendChild(document.createElement("i"));
    bar.className = change > 0 ? "bar raises" : "bar";
    bar.style.width = `${100 * Math.abs(change) / largest}%`;
    return row;
  }));
  element("why").hidden = !effects.length && !element("compared");
}

function effectSize(change, largest) {
  if (!model.effects_are_ratios) return `${change > 0 ? "+" : ""}${fixed(change, decimalsFor(largest, 3))}`;
  const ratio = Math.exp(change);
  return ratio < 0.005 ? "under 0.01" : ratio > 1000 ? "over 1000" : fixed(ratio, 2);
}

function update() {
  const entries = model.fields.map(readEntry);
  if (entries.every((entry) => entry.value === null)) acceptsFewValues = false;
  const { calculation: possible, reason, isFault, canGoOn } = calculate(entries);
  const calculation = reason ? undefined : possible;
  recordResults(possible);
  const noted = (start, passes) => {
    const some = calculation ? entries.filter(passes) : [];
    return some.length ? `${start}: ${named(some)}.` : "";
  };
  for (const entry of entries) showEntry(entry, Boolean(calculation));
  write("reason", reason ?? "");
  element("reason").className = isFault ? "warning" : "";
  element("go-on").hidden = !canGoOn;
  write("assumed", noted(`Not given, so ${model.card ? "scored as missing" : "assumed"}`, (entry) => entry.value === null));
  write("outside", noted("May not hold, as outside the training range", (entry) => entry.isOutside));
  write("decision", calculation && model.decision ? model.decision.texts[calculation.value(model.decision.step)] : "");
  showResults(calculation);
  element("answer").hidden = element("details").hidden = !calculation;
  if (calculation) (model.card ? showCard : showEffects)(calculation, entries);
  else if (model.card) write("points", "");
}

model.fields.forEach((field, at) => {
  if (field.range) write(`range-${at}`, `Training range: ${field.range.map((end) => spelt({ ...field, choices: [] }, end)).join(" to ")}.`);
});
for (const button of document.querySelectorAll("button[data-field]")) {
  button.addEventListener("click", () => { element(button.dataset.field).value = button.textContent; });
}
element("go-on").addEventListener("click", () => { acceptsFewValues = true; });
element("clear").addEventListener("click", () => {
  for (const input of document.querySelectorAll("#fields input, #fields select")) input.value = "";
});
// A date that is partly cleared sends no input event, so keys and clicks count too.
for (const kind of ["input", "change", "keyup", "click"]) document.addEventListener(kind, update);
// After Back, a browser refills the fields silently, and only once this script has run.
window.addEventListener("pageshow", () => { update(); setTimeout(update); });
update();
