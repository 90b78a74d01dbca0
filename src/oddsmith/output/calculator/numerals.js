
// Reads a number as people type it. Text that could mean two numbers is never guessed at.

const POINT_FORM = /^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?)$/;
const COMMA_FORM = /^[+-]?((\d+,?\d*|,\d+)(e[+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d*)?)$/;
const SPACED_THOUSANDS = /^[+-]?[1-9]\d{0,2}(['\u2019\s]\d{3})+([.,]\d*)?$/;
// No sum of such numbers overflows, so whatever fails later is the fault of one field.
const TOO_LARGE = 1e30;

function withoutUnit(text, unit) {
  const forms = unit ? [`${unit}s`, unit] : [];
  const after = forms.find((form) => text.endsWith(form));
  if (after) return text.slice(0, -after.length).trim();
  return unit && text.startsWith(unit) ? text.slice(unit.length).trim() : text;
}

// Gives {value} or {problem}. The range is that of training, or null.
function readNumeral(typed, unit, range) {
  let text = withoutUnit(typed.toLowerCase().replaceAll("\u2212", "-"), unit);
  if (SPACED_THOUSANDS.test(text)) text = text.replace(/['\u2019\s]/g, "");
  const withPoint = POINT_FORM.test(text) ? Number(text.replaceAll(",", "")) : null;
  const withComma = COMMA_FORM.test(text) ? Number(text.replaceAll(".", "").replace(",", ".")) : null;
  let value = withPoint ?? withComma;
  if (value === null) return { problem: "Type one number, such as 12 or 2.5, or leave it empty." };
  if (withComma !== null && withComma !== value) {
    // As in 5,951 and 5.951. The mark is decimal only where the thousands would be implausible.
    const hasComma = text.includes(",");
    const [decimal, thousands] = hasComma ? [withComma, withPoint] : [withPoint, withComma];
    const isUsual = (each) => range !== null && range[0] <= each && each <= range[1];
    if (isUsual(thousands) || (hasComma && !isUsual(decimal))) {
      return { problem: `This could be thousands or decimals. Type ${thousands} or ${decimal.toFixed(4)}.` };
    }
    value = decimal;
  }
  return Math.abs(value) < TOO_LARGE ? { value } : { problem: "This number is too large." };
}
