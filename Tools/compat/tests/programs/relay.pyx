# cython: language_level=3

def call(function, argument):
    return function(argument)


def each(generator):
    yield from generator
