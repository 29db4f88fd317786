"""Greenlets that wait on sockets while profiling goes off and on again."""

import sys

import gevent
import gevent.socket
from checkpoint import below, checkpoint


def echo(connection):
    while label := connection.recv(100):
        checkpoint(label.decode())
        connection.sendall(label)


def start(depth):
    ours, theirs = gevent.socket.socketpair()
    return ours, gevent.spawn(below, depth, lambda: echo(theirs))


def ask(connection, label):
    connection.sendall(label)
    assert connection.recv(100) == label


def main():
    first, first_server = start(3)
    ask(first, b"first")
    sys.deactivate_stack_trampoline()
    second, second_server = start(20)
    ask(first, b"while_off")
    sys.activate_stack_trampoline("perf")
    ask(second, b"started_off")
    ask(first, b"started_on")
    checkpoint("main")
    first.close()
    second.close()
    gevent.joinall([first_server, second_server], raise_error=True)


with gevent.Timeout(60):
    main()
