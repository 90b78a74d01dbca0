// Reads a number as people type it. Text that could mean two numbers is never guessed at.

const POINT_FORM = /^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?)$/;
const COMMA_FORM = /^[+-]?((\d+,?\d*|,\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)$/;
const SPACED_THOUSANDS = /^[+-]?[1-9]\d{0,2}(['\u2019\s]\d{3})+([.,]\d*)?$/;
// No sum of such numbers overflows, so whatever fails later is the fault of one field.
const TOO_LARGE = 1e30;

// A reading is plausible up to so many times beyond the ends of the training range.
const LEEWAY = 3;

function withoutUnit(text, units) {
  for (const unit of units.flatMap((each) => [`${each}s`, each])) {
    if (text.endsWith(unit)) return text.slice(0, -unit.length).trim();
    if (text.startsWith(unit)) return text.slice(unit.length).trim();
  }
  return text;
}

// For text such as 5,951 or 5.951, which reading is meant, or else null.
function decimalOrThousands(text, decimal, thousands, range) {
  // With nothing to go by, a point is decimal, unless zeros follow that a decimal would not need.
  if (range === null) return /\.\d\d[1-9]$/.test(text) ? decimal : null;
  const [low, high] = range, widened = [Math.min(low / LEEWAY, low * LEEWAY), Math.max(high / LEEWAY, high * LEEWAY)];
  const plausible = [decimal, thousands].filter((each) => widened[0] <= each && each <= widened[1]);
  return plausible.length === 1 ? plausible[0] : null;
}

// Gives the {value}, and whether it `wasOpen` to another reading; or a {problem}; or null if it is
// no number. The range is that of training, or null.
function readNumeral(typed, units, range) {
  let text = withoutUnit(typed.toLowerCase().replaceAll("\u2212", "-"), units);
  if (SPACED_THOUSANDS.test(text)) text = text.replace(/['\u2019\s]/g, "");
  const withPoint = POINT_FORM.test(text) ? Number(text.replaceAll(",", "")) : null;
  const withComma = COMMA_FORM.test(text) ? Number(text.replaceAll(".", "").replace(",", ".")) : null;
  let value = withPoint ?? withComma;
  if (value === null) return null;
  const wasOpen = withComma !== null && withComma !== value;
  if (wasOpen) {
    const [decimal, thousands] = text.includes(",") ? [withComma, withPoint] : [withPoint, withComma];
    value = decimalOrThousands(text, decimal, thousands, range);
    const plainly = text.endsWith("0") ? decimal : decimal.toFixed(4);
    if (value === null) return { problem: `Is this thousands or decimals? Type ${thousands} or ${plainly}.` };
  }
  return Math.abs(value) < TOO_LARGE ? { value, wasOpen } : { problem: "This number is too large." };
}
