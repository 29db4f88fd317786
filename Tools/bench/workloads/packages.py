"""Everyday work for widely used packages, which come from conda-forge."""

from importlib import import_module

from . import Step
from .records import orders

TEMPLATE = """\
<table>{% for order in orders %}
<tr class="{% cycle 'odd' 'even' %}"><td>{{ order.customer|title }}</td>
<td>{% if order.paid %}paid{% else %}{{ order.tags|join:", " }}{% endif %}</td>
{% for line in order.lines %}\
<td>{{ line.price|floatformat:2 }}</td>{% endfor %}
</tr>{% endfor %}</table>
"""
SECTION = """
Order {id}
==========

*{customer}* asked for ``{tags}``, as `the terms <terms{id}.html>`__ allow.

- one **part**
- another, with a note [#]_

.. [#] Prices exclude tax.
"""


def django_template() -> Step:
    import_module("django.conf").settings.configure()
    import_module("django").setup()
    templates = import_module("django.template")
    template = templates.Engine().from_string(TEMPLATE)
    data = {"orders": orders(15)}
    return lambda: template.render(templates.Context(data))


def sqlalchemy_orm() -> Step:
    sql, orm = import_module("sqlalchemy"), import_module("sqlalchemy.orm")
    base = orm.declarative_base()
    columns = {
        "__tablename__": "orders",
        "id": sql.Column(sql.Integer, primary_key=True),
        "customer": sql.Column(sql.String),
        "paid": sql.Column(sql.Boolean),
    }
    order = base.__class__("Order", (base,), columns)
    engine = sql.create_engine("sqlite://")
    base.metadata.create_all(engine)
    rows = [{k: row[k] for k in columns if k in row} for row in orders(20)]

    def step() -> object:
        with orm.Session(engine) as session:
            session.add_all(order(**row) for row in rows)
            return [
                session.scalars(sql.select(order).where(order.id > n)).all()
                for n in range(10, 18)
            ]

    return step


def sympy_algebra() -> Step:
    sympy = import_module("sympy")
    x, y = sympy.symbols("x y")

    def step() -> object:
        sympy.core.cache.clear_cache()
        return str(sympy.expand((x + 2 * y + 1) ** 3).diff(x))

    return step


def docutils_html() -> Step:
    core = import_module("docutils.core")
    text = "".join(SECTION.format(**order) for order in orders(4))
    options = {"embed_stylesheet": False, "_disable_config": True}
    return lambda: core.publish_string(
        text, writer="html5", settings_overrides=options
    )
