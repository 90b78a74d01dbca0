"""What each function of a formula asks of its column."""

from dataclasses import replace
from math import nan
from typing import Any

from oddsmith.terms.formula.arguments import CATEGORIES, Arguments
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.binning import binning_from
from oddsmith.terms.kinds.curves import MOST_DEGREE, MOST_KNOTS
from oddsmith.terms.plan import Wanted

_DEFAULT_KNOTS, _MOST_RANGES = 5, 200


class Factors(Arguments):
    def _factor(self, node: Node) -> Wanted:
        function = node.text if node.kind == "call" else None
        if function in CATEGORIES:
            names = (
                ("levels", "reference")
                if function in ("factor", "ordered")
                else ("reference", "levels")
            )
            given = self._arguments(node, "x", *names, "ordered", ref="reference", base="reference")
            named, level, listed = given["x"], given.get("reference"), given.get("levels")
            if listed and not listed.calls("c") and not level:  # One label is a reference.
                level, listed = listed, None
            levels = self._labels(listed)
            while named.calls(*CATEGORIES):
                levels, named = levels or self._factor(named).levels, named.children[0]
            if level and level.calls("Treatment"):
                level = self._arguments(level, "reference")["reference"]
            column = self._column(named)
            ordered = (
                bool(levels)
                and not level
                and self._truth(given.get("ordered"), function == "ordered")
            )
            reference = level and (level.text if level.kind in ("string", "name") else str(level))
            return Wanted.of(
                column, form="category", reference=reference or None, levels=levels, ordered=ordered
            )
        if function == "text":
            column = self._column(self._arguments(node, "x")["x"])
            return Wanted.of(column, form="text")
        if function in ("spline", "rcs"):
            given = self._arguments(node, "x", "knots", "df", k="knots", nk="knots")
            inner, knots, size, points = self._expression(given["x"]), given.get("knots"), 0, []
            if knots is None:
                df = given.get("df")
                size = 1 + self._count(df, 2, MOST_KNOTS - 1, "df") if df else _DEFAULT_KNOTS
            elif not knots.calls("c"):
                size = self._count(knots, 3, MOST_KNOTS, "The number of knots")
            elif not 3 <= len(points := sorted({*map(self._number, knots.children)})) <= MOST_KNOTS:
                raise self._mistake(knots, f"A spline needs 3 to {MOST_KNOTS} different knots.")
            return Wanted("spline", f"spline({inner.text})", inner, size, tuple(points))
        if function == "ns":
            return self._natural_spline(node)
        if function == "cut":
            return self._cut(node)
        if function == "scale":
            inner = self._expression(self._arguments(node, "x")["x"])
            return Wanted("scale", f"scale({inner.text})", inner)
        if function == "bins":
            return self._bins(node)
        if function == "poly":
            given = self._arguments(node, "x", "degree", "raw")
            degree = 1
            if "degree" in given:
                degree = self._count(given["degree"], 1, MOST_DEGREE, "A degree")
            inner, raw = self._expression(given["x"]), self._truth(given.get("raw"), False)
            return Wanted("raw" if raw else "poly", f"poly({inner.text})", inner, degree)
        expression = self._expression(node)
        return Wanted("plain", expression.text, expression)

    def _natural_spline(self, node: Node) -> Wanted:
        given = self._arguments(node, "x", "df", "knots", "Boundary.knots")
        inner, knots, ends = (
            self._expression(given["x"]),
            given.get("knots"),
            given.get("Boundary.knots"),
        )
        if ("df" in given) == (knots is not None):
            raise self._mistake(node, "ns() needs df or knots, as in ns(age, 3).")
        # NaN is for a knot that the rows are to place.
        inside = (
            sorted(self._numbers(knots))
            if knots
            else [nan] * (self._count(given["df"], 2, MOST_KNOTS - 1, "df") - 1)
        )
        if len(outer := sorted(self._numbers(ends)) if ends else [nan, nan]) != 2:
            raise self._mistake(node, "Boundary.knots are two numbers.")
        return Wanted("ns", f"ns({inner.text})", inner, points=(outer[0], *inside, outer[1]))

    def _cut(self, node: Node) -> Wanted:
        given = self._arguments(node, "x", "breaks", "labels", "include.lowest", "right", least=2)
        inner, breaks, names = (
            self._expression(given["x"]),
            given["breaks"],
            self._labels(given.get("labels")),
        )
        points = tuple(sorted(set(self._numbers(breaks)))) if breaks.calls("c") else ()
        size = (
            len(points) - 1
            if points
            else self._count(breaks, 2, _MOST_RANGES, "The number of ranges")
        )
        if not 2 <= size <= _MOST_RANGES or len(set(names)) not in (0, size):
            raise self._mistake(
                node, f"cut() makes 2 to {_MOST_RANGES} ranges, with a label for each or none."
            )
        closed = (
            self._truth(given.get("right"), True),
            self._truth(given.get("include.lowest"), False),
        )
        return Wanted("cut", f"cut({inner.text})", inner, size, points, levels=names, closed=closed)

    def _bins(self, node: Node) -> Wanted:
        given = self._arguments(
            node, "x", "cuts", "direction", "special", "min_size", "max_bins", breaks="cuts"
        )
        inner, asked = self._factor(given.pop("x")), dict[str, Any]()
        if inner.column is None or inner.form not in ("plain", "category"):
            raise self._mistake(node, "bins() takes a column.")
        for name, value in given.items():
            listed = value.children if value.calls("c") else [value]
            if name == "direction":
                asked[name] = value.text
            else:
                numbers = [self._number(each) for each in listed]
                asked[name] = {"min_size": numbers[0], "max_bins": round(numbers[0])}.get(
                    name, numbers
                )
        try:
            return replace(inner, binning=binning_from(**asked))
        except ValueError as error:
            raise self._mistake(node, str(error)) from None
