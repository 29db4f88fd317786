"""The data that the standard library's workloads and the server work on."""

from typing import Any


def orders(count: int) -> list[dict[str, Any]]:
    return [
        {
            "id": number,
            "customer": f"Customer <{number * 37 % 101}> & Co",
            "paid": number % 3 == 0,
            "tags": ["export", "fragile", "bulk"][: number % 4],
            "lines": [
                {"part": f"P-{number}-{line}", "price": 2.5 * line + number}
                for line in range(1 + number % 4)
            ],
        }
        for number in range(count)
    ]


def orders_as_html(count: int) -> str:
    from html import escape

    rows = (
        f'<tr id="order-{order["id"]}" class="{" ".join(order["tags"])}">'
        f"<td>{escape(order['customer'])}</td>"
        f"<td>{sum(line['price'] for line in order['lines']):.2f}</td></tr>"
        for order in orders(count)
    )
    return f"<html><body><table>{''.join(rows)}</table></body></html>"
