"""A spreadsheet: parse formulas into trees, then evaluate the trees."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from . import Step

TOKEN = re.compile(r"[A-Z]\d+|[\d.]+|\S")
Operation = Callable[[float, float], float]
OPERATORS: dict[str, tuple[int, Operation]] = {
    "+": (1, operator.add),
    "-": (1, operator.sub),
    "*": (2, operator.mul),
    "/": (2, operator.truediv),
}


@dataclass
class Number:
    value: float

    def evaluate(self, sheet: "Sheet") -> float:
        return self.value


@dataclass
class Reference:
    cell: str

    def evaluate(self, sheet: "Sheet") -> float:
        return sheet[self.cell]


@dataclass
class Binary:
    operation: Operation
    left: "Node"
    right: "Node"

    def evaluate(self, sheet: "Sheet") -> float:
        left = self.left.evaluate(sheet)
        return self.operation(left, self.right.evaluate(sheet))


Node = Number | Reference | Binary


class Parser:
    def __init__(self, formula: str) -> None:
        self.tokens: list[str] = TOKEN.findall(formula)[::-1]

    def peek(self) -> str:
        return self.tokens[-1] if self.tokens else ""

    def operand(self) -> Node:
        token = self.tokens.pop()
        if token == "(":
            inner = self.expression()
            self.tokens.pop()
            return inner
        return Reference(token) if token[0].isalpha() else Number(float(token))

    def expression(self, weakest: int = 1) -> Node:
        tree = self.operand()
        while (entry := OPERATORS.get(self.peek())) and entry[0] >= weakest:
            self.tokens.pop()
            tree = Binary(entry[1], tree, self.expression(entry[0] + 1))
        return tree


class Sheet:
    def __init__(self, formulas: dict[str, str]) -> None:
        self.trees = {
            cell: Parser(formula).expression()
            for cell, formula in formulas.items()
        }
        self.values: dict[str, float] = {}

    def __getitem__(self, cell: str) -> float:
        if cell not in self.values:
            self.values[cell] = self.trees[cell].evaluate(self)
        return self.values[cell]

    def enter(self, cell: str, value: float) -> None:
        self.trees[cell] = Number(value)
        self.values.clear()


def spreadsheet() -> Step:
    """Work out a loan's balance, month by month, at several rates."""
    formulas = {"B0": "250000", "P1": "1400"}
    for month in range(1, 49):
        formulas[f"I{month}"] = f"B{month - 1} * (R1 / 100) / 12"
        formulas[f"B{month}"] = f"B{month - 1} - (P1 - I{month}) + 2.5"

    def step() -> list[float]:
        sheet = Sheet(formulas)
        balances = []
        for rate in range(1, 9):
            sheet.enter("R1", rate)
            balances.append(sheet["B48"])
        return balances

    return step
