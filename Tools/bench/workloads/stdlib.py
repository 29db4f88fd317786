"""Everyday work for parts of the standard library written in Python."""

import io

from . import Step
from .records import orders, orders_as_html


def asyncio_pipeline() -> Step:
    import asyncio

    async def consume(queue: asyncio.Queue[int]) -> None:
        while await queue.get():
            await asyncio.sleep(0)

    async def pipeline() -> None:
        queue: asyncio.Queue[int] = asyncio.Queue(maxsize=4)
        async with asyncio.TaskGroup() as group:
            for _ in range(8):
                group.create_task(consume(queue))
            for item in [*range(1, 250), *[0] * 8]:
                await queue.put(item)

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(pipeline())


def deepcopy() -> Step:
    import copy

    data = orders(150)
    return lambda: copy.deepcopy(data)


def diff() -> Step:
    import difflib

    before = [f"{order['customer']}: {order['tags']}" for order in orders(40)]
    after = [line.replace("7>", "8>") for line in before if "<2" not in line]
    return lambda: list(difflib.ndiff(before, after))


def email_parse() -> Step:
    import email.message
    import email.policy

    message = email.message.EmailMessage()
    message["From"] = "Orders <orders@example.org>"
    message["To"] = ", ".join(f"Depot {n} <d{n}@example.org>" for n in "123")
    message["Subject"] = "This week's orders"
    message.set_content("The orders are attached.")
    message.add_attachment(orders_as_html(10), subtype="html")
    raw = message.as_bytes()

    def step() -> object:
        parsed = email.message_from_bytes(raw, policy=email.policy.default)
        return [part.items() for part in parsed.walk()]

    return step


def html_parse() -> Step:
    from html.parser import HTMLParser

    page = orders_as_html(100)
    return lambda: HTMLParser().feed(page)


def log() -> Step:
    import logging

    handler = logging.StreamHandler(io.StringIO())
    layout = "%(asctime)s %(levelname)s %(name)s: %(message)s"
    handler.setFormatter(logging.Formatter(layout))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logger = logging.getLogger("shop.orders")
    data = orders(200)

    def step() -> None:
        handler.setStream(io.StringIO())
        for order in data:
            logger.debug("checking %r", order)
            logger.info("order %d for %s", order["id"], order["customer"])

    return step


def pretty_print() -> Step:
    import pprint

    data = orders(25)
    return lambda: pprint.pformat(data, width=60)


def regex_compile() -> Step:
    import re

    patterns = [
        rf"^/api/v\d+/{noun}/(?P<id>[0-9a-f]{{8,32}})(?:/(edit|view))?\??.*$"
        for noun in ("orders", "parts", "depots", "invoices", "users", "tags")
    ]

    def step() -> object:
        re.purge()
        return [re.compile(p, flag) for p in patterns for flag in (0, re.I)]

    return step


def toml_parse() -> Step:
    import tomllib

    document = ""
    for order in orders(40):
        document += f"[[order]]\nid = {order['id']}\ntags = {order['tags']}\n"
        for line in order["lines"]:
            document += "[[order.line]]  # one part\n"
            document += f'part = "{line["part"]}"\nprice = {line["price"]}\n'
    return lambda: tomllib.loads(document)


def unparse() -> Step:
    import ast

    with open(__file__, encoding="utf-8") as file:
        tree = ast.parse(file.read())
    return lambda: ast.unparse(tree)
