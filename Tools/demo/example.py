"""A few seconds of a shop's nightly job, as something to profile.

It makes up orders, stores them as compressed JSON, reads them back and
sums them up, so the time is shared by Python, json, zlib and the kernel.
One line is needlessly hot, and each day's upload waits.
"""

import json
import random
import secrets
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import TypedDict

DAYS = 50
ORDERS_PER_DAY = 4000
PRODUCTS = [
    f"{finish} {thing}"
    for finish in ("oak", "steel", "linen", "copper", "glass")
    for thing in ("lamp", "shelf", "stool", "tray", "vase", "clock")
]
RECALLED = [f"batch {number}" for number in range(150)]


class Item(TypedDict):
    product: str
    cents: int


class Order(TypedDict):
    code: str
    items: list[Item]


def make_item(dice: random.Random) -> Item:
    return {"product": dice.choice(PRODUCTS), "cents": dice.randrange(9000)}


def make_code() -> str:
    return f"{secrets.randbits(64):020}"


def make_order(dice: random.Random) -> Order:
    items = [make_item(dice) for _ in range(1 + dice.getrandbits(2))]
    return {"code": make_code(), "items": items}


def take_orders(dice: random.Random) -> list[Order]:
    return [make_order(dice) for _ in range(ORDERS_PER_DAY)]


def compress(text: str) -> bytes:
    return zlib.compress(text.encode(), level=6)


def store(orders: list[Order], path: Path) -> None:
    path.write_bytes(compress(json.dumps(orders)))


def fetch(path: Path) -> list[Order]:
    orders: list[Order] = json.loads(zlib.decompress(path.read_bytes()))
    return orders


def check_digit(code: str) -> int:
    total = 0
    for place, digit in enumerate(code):
        total += int(digit) * (3 if place % 2 else 1)
    return -total % 10


def add_up(orders: list[Order], takings: Counter[str]) -> None:
    for order in orders:
        if check_digit(order["code"]):
            for item in order["items"]:
                if item["product"] not in RECALLED:  # A set would be faster.
                    takings[item["product"]] += item["cents"]


def upload(path: Path) -> None:
    """Stands for a slow link."""
    time.sleep(path.stat().st_size / 5_000_000)


def main() -> None:
    dice = random.Random(1)
    takings: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for day in range(DAYS):
            path = Path(folder, f"{day}.json.z")
            store(take_orders(dice), path)
            upload(path)
            add_up(fetch(path), takings)
    product, cents = takings.most_common(1)[0]
    print(f"Best seller: {product}, {cents / 100:,.2f}")


if __name__ == "__main__":
    main()
