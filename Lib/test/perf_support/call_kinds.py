"""Every way in which one Python frame comes to run under another.

Each function in KINDS calls its argument exactly once, in its own way. The
call sites inside it only ever see one callee, so that they specialise.
"""

import contextlib
import functools

KINDS = []


def kind(function):
    KINDS.append(function)
    return function


class Failure(Exception):
    pass


def plain(call, unused=None, *, keyword=None):
    call()


def failing(call):
    call()
    raise Failure


def generator(call):
    yield
    call()
    yield


def delegating(inner, depth):
    yield from delegating(inner, depth - 1) if depth else inner


def catching(call):
    try:
        yield
    except (Failure, GeneratorExit):
        call()


class Pause:
    def __await__(self):
        yield


async def coroutine(call, depth):
    if depth:
        await coroutine(call, depth - 1)
    else:
        await Pause()
        call()


class Thing:
    def __init__(self, call):
        self.call = call

    def method(self):
        self.call()

    @classmethod
    def class_method(cls, call):
        call()

    @property
    def value(self):
        return self.call()

    def __getitem__(self, call):
        return call()

    def __call__(self):
        self.call()

    def __add__(self, other):
        return self.call()

    def __enter__(self):
        pass

    def __exit__(self, *details):
        self.call()
        return True


class Constructed:
    def __init__(self, call, fail):
        call()
        if fail:
            raise Failure


class Intercepting:
    def __getattribute__(self, name):
        return pending.pop()()


class Finalised(Thing):
    def __del__(self):
        self.call()


pending = []


@kind
def by_function(call):
    plain(call, None)


@kind
def by_keyword(call):
    plain(call, keyword=1)


@kind
def by_stars(call):
    plain(*[call], **{"keyword": 1})


@kind
def by_closure(call):
    def inner():
        call()

    inner()


@kind
def by_method(call):
    Thing(call).method()


@kind
def by_bound_method(call):
    bound = Thing(call).method
    bound()


@kind
def by_class_method(call):
    Thing.class_method(call)


@kind
def by_init(call):
    Constructed(call, False)


@kind
def by_failing_init(call):
    with contextlib.suppress(Failure):
        Constructed(call, True)


@kind
def by_property(call):
    return Thing(call).value


@kind
def by_getitem(call):
    return Thing(None)[call]


@kind
def by_getattribute(call):
    pending.append(call)
    return Intercepting().anything


@kind
def by_instance_call(call):
    Thing(call)()


@kind
def by_operator(call):
    return Thing(call) + 1


@kind
def by_context_exit(call):
    with Thing(call):
        failing(int)


@kind
def by_finaliser(call):
    # The object dies with the callee's frame, after that has returned.
    plain(int, Finalised(call))


@kind
def by_finaliser_in_unwinding(call):
    def holder():
        return [Finalised(call), failing(int)]

    with contextlib.suppress(Failure):
        holder()


@kind
def by_handler(call):
    def fall(depth):
        return fall(depth - 1) if depth else failing(int)

    try:
        fall(120)
    except Failure:
        call()


@kind
def by_failing_call(call):
    with contextlib.suppress(Failure):
        failing(call)


@kind
def by_generator_loop(call):
    for _ in generator(call):
        pass


@kind
def by_generator_from_c(call):
    list(generator(call))


@kind
def by_yield_from(call):
    for _ in delegating(generator(call), 20):
        pass


@kind
def by_throw(call):
    thrown = delegating(catching(call), 3)
    next(thrown)
    with contextlib.suppress(StopIteration):
        thrown.throw(Failure())


@kind
def by_close(call):
    closed = delegating(catching(call), 2)
    next(closed)
    closed.close()


@kind
def by_coroutine(call):
    task = coroutine(call, 20)
    task.send(None)
    with contextlib.suppress(StopIteration):
        task.send(None)


@kind
def by_async_generator(call):
    async def produce():
        yield call()

    async def consume():
        async for _ in produce():
            pass

    with contextlib.suppress(StopIteration):
        consume().send(None)


@kind
def by_comprehension(call):
    return [call() for _ in range(1)]


@kind
def by_sort_key(call):
    sorted([call], key=plain)


@kind
def by_partial(call):
    functools.partial(plain, call)()


@kind
def by_eval(call):
    eval("call()", {"call": call})


@kind
def by_class_body(call):
    class Body:
        call()


@kind
def by_recursion(call, depth=70):
    if depth:
        by_recursion(call, depth - 1)
    else:
        call()
