"""A user's rules, from text. Python's parser reads the syntax, and nothing is compiled or run."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fourierswarm._notes import listed
from fourierswarm.columns.labels import level_codes
from fourierswarm.columns.names import find_column
from fourierswarm.rules.expressions import (
    CALENDAR_PARTS,
    FUNCTIONS,
    Expression,
    RuleTable,
    column,
    constant,
    places_in,
    solved_for,
)
from fourierswarm.rules.formulas import ancestors, fitted_formula
from fourierswarm.rules.types import Condition, Formula, Rule

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS = {ast.Eq: "=", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<="}
_MIRRORED = {ast.Gt: "<", ast.GtE: "<="}
_EXAMPLES = "such as 'start <= end', 'total = price * count' or 'if kind = \"a\" then age < 18'"


def parse_rules(texts: Sequence[str], table: RuleTable) -> list[Rule]:
    """Each text as a rule. One that is unclear, or that a row breaks, raises ``ValueError``."""
    rules: list[Rule] = []
    for text in [texts] if isinstance(texts, str) else texts:
        try:
            rule = _as_rule(text, _Parser(table).rule(text), table, rules)
        except ValueError as error:
            raise ValueError(f"in the rule {text!r}, {error}") from None
        if (broken := rule.broken(table)).any():
            raise ValueError(
                f"the rule {text!r} is broken by {broken.sum():,} of the {len(broken):,} rows, "
                f"first by row {broken.argmax() + 1}: mend or drop those rows, or change the rule"
            )
        rules.append(rule)
    return rules


def _as_rule(text: str, expression: Expression, table: RuleTable, earlier: list[Rule]) -> Rule:
    """An equation becomes a formula for one of its columns, so that the column can be computed."""
    places = places_in(expression)
    if not places:
        raise ValueError("no column is named")
    inputs = {rule.target: rule.places[1:] for rule in earlier if isinstance(rule, Formula)}
    if expression[0] == "=" and all(table.values[place].dtype != object for place in places):
        sides = sorted(expression[1:], key=lambda side: side[0] != "column")
        for left, right in (sides, sides[::-1]):
            for target in places_in(left)[::-1]:
                solved = solved_for(target, left, right)
                if solved and target not in inputs.keys() | ancestors(places_in(solved), inputs):
                    return replace(fitted_formula(table, target, solved, 0.0), text=text)
    return Condition(text, expression)


class _Parser:
    """Turns one rule into an `Expression`, checking what kind of value each part has."""

    def __init__(self, table: RuleTable) -> None:
        self.table = table
        self.names: dict[str, str] = {}  # by the identifier that stands in for each

    def rule(self, text: str) -> Expression:
        max_length = 500  # characters; it bounds the depth of a rule's tree
        if not isinstance(text, str) or len(text) > max_length:
            raise ValueError(f"give text of at most {max_length} characters, {_EXAMPLES}")
        source = self._as_python(text.strip())
        if parts := re.fullmatch(r"if\b(.+?)\bthen\b(.+)", source):
            source = f"not ({parts[1]}) or ({parts[2]})"
        try:
            return self._condition(ast.parse(source, mode="eval").body)
        except (SyntaxError, RecursionError):
            raise ValueError(f"the syntax is unclear: write a comparison, {_EXAMPLES}") from None

    def _as_python(self, text: str) -> str:
        """Put identifiers for the columns' names, which may be any text, and == for =."""
        names = [str(name) for name in self.table.names if isinstance(name, str) and name.strip()]
        known = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        tokens = (
            r"""(?P<text>'[^']*'|"[^"]*")|`(?P<quoted>[^`]*)`"""
            rf"|(?<![\w.])(?P<bare>{known})(?![\w(])|(?P<equals>(?<![<>=!])=(?!=))"
        )

        def replacement(match: re.Match[str]) -> str:
            if match["text"] or (match["bare"] or "").isdigit():
                return match[0]
            if match["equals"]:
                return "=="
            identifier = f"_{len(self.names)}_"
            self.names[identifier] = match["bare"] or match["quoted"]
            return identifier

        return re.sub(tokens, replacement, text)

    def _condition(self, node: ast.expr) -> Expression:
        match node:
            case ast.BoolOp(op, parts):
                return ["and" if isinstance(op, ast.And) else "or", *map(self._condition, parts)]
            case ast.UnaryOp(ast.Not(), operand):
                return ["not", self._condition(operand)]
            case ast.Compare(left, ops, rights):
                chain = list(map(self._comparison, [left, *rights], ops, rights))
                return chain[0] if len(chain) == 1 else ["and", *chain]
        raise SyntaxError

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expression:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.Tuple | ast.List):
            equalities = [self._comparison(left, ast.Eq(), choice) for choice in right.elts]
            if equalities:
                return (
                    ["or", *equalities] if isinstance(op, ast.In) else ["not", ["or", *equalities]]
                )
        if type(op) in _MIRRORED:
            left, right = right, left
        if (sign := (_COMPARISONS | _MIRRORED).get(type(op))) is None:
            raise SyntaxError
        sides = [self._side(left, right), self._side(right, left)]
        labelled = [self._holds_labels(side) for side in (left, right)]
        if any(labelled) and sign not in ("=", "!="):
            raise ValueError("labels have no order: compare them with =, != or in")
        return [sign, *sides]

    def _side(self, node: ast.expr, other: ast.expr) -> Expression:
        """One side of a comparison. A constant is read as a cell of the column on the other."""
        if isinstance(node, ast.Constant) and isinstance(other, ast.Name):
            return constant(self._cell(node.value, self._place(other)))
        if isinstance(node, ast.Name):
            return column(self._place(node))
        return self._number(node)

    def _cell(self, value: object, place: int) -> object:
        name, kind = self.table.names[place], self.table.kinds[place]
        cells = self.table.values[place]
        if cells.dtype == object:
            levels = pd.Series(cells).dropna().unique().tolist()
            (code,) = level_codes(pd.Series([value], dtype=object), list(map(str, levels)))
            if code < 0:
                known = listed(list(map(repr, levels)), 10)
                raise ValueError(f"column {name!r} never holds {value!r}: it has {known}")
            return levels[code]
        if kind == "date":
            return pd.Timestamp(str(value)).tz_localize(None).timestamp()
        if isinstance(value, str) and kind in ("duration", "time"):
            return pd.Timedelta(value + ":00" * (value.count(":") == 1)).total_seconds()
        if not isinstance(value, int | float):
            raise ValueError(f"column {name!r} holds numbers, and {value!r} is none")
        return float(value)

    def _number(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(int() | float() as value) if abs(value) <= np.finfo(float).max:
                return constant(float(value))
            case ast.Name() if self._holds_labels(node):
                name = self.table.names[self._place(node)]
                raise ValueError(f"column {name!r} holds labels, which take no arithmetic")
            case ast.Name():
                return column(self._place(node))
            case ast.UnaryOp(ast.USub(), operand):
                return ["-", constant(0.0), self._number(operand)]
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return [_ARITHMETIC[type(op)], self._number(left), self._number(right)]
            case ast.Call(ast.Name(name), [operand], []) if name in FUNCTIONS:
                inner = self._number(operand)
                kinds = {self.table.kinds[place] for place in places_in(inner)}
                if name in CALENDAR_PARTS and "date" not in kinds:
                    raise ValueError(f"{name}() needs a column of dates")
                return [name, inner]
            case ast.Call():
                raise ValueError(f"the only functions are {', '.join(FUNCTIONS)}")
        raise SyntaxError

    def _holds_labels(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self.table.values[self._place(node)].dtype == object

    def _place(self, node: ast.Name) -> int:
        names = list(self.table.names)
        place = names.index(find_column(self.names.get(node.id, node.id), names))
        if self.table.kinds[place] is None:
            raise ValueError(f"column {names[place]!r} is not learned, so it can have no rule")
        return place
