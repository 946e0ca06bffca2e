"""Refuse every host but loopback, in the tests and in each Python process that they start.

Python imports this at start-up, because `conftest.py` puts its folder on `PYTHONPATH`. It acts
while `$SPEECHZOO_TEST_REFUSALS` names a file, and notes there what it refused: a test then fails
even if the code under it swallows the error.
"""

import ipaddress
import os
import socket
import sys

VARIABLE = "SPEECHZOO_TEST_REFUSALS"


def is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def check(host):
    if VARIABLE in os.environ and not is_local(os.fsdecode(host or "")):
        with open(os.environ[VARIABLE], "a", encoding="utf-8") as refusals:  # noqa: PTH123
            print(os.fsdecode(host), file=refusals)
        raise PermissionError(f"Only an integration test may reach {host}")


def guard_look_up(look_up):
    def guarded(host, *arguments, **options):
        check(host)
        return look_up(host, *arguments, **options)

    return guarded


def guard_connection(connect):
    def guarded(self, address):
        if isinstance(address, tuple):  # else it is the path of a Unix socket
            check(address[0])
        return connect(self, address)

    return guarded


# An audit hook would do this too, and slow every export by a tenth.
if "pip" not in sys.orig_argv[:4]:  # `python -m pip` reaches the package index, wherever that is
    socket.getaddrinfo = guard_look_up(socket.getaddrinfo)
    socket.gethostbyname = guard_look_up(socket.gethostbyname)
    socket.socket.connect = guard_connection(socket.socket.connect)
    socket.socket.connect_ex = guard_connection(socket.socket.connect_ex)
