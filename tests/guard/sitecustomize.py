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


def host_of(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        return arguments[0]
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        return arguments[1][0]
    return None


def refuse_other_hosts(event, arguments):
    host = host_of(event, arguments)
    if host is None or VARIABLE not in os.environ or is_local(os.fsdecode(host)):
        return
    with open(os.environ[VARIABLE], "a", encoding="utf-8") as refusals:  # noqa: PTH123
        print(os.fsdecode(host), file=refusals)
    raise PermissionError(f"Only an integration test may reach {host}")


if "pip" not in sys.orig_argv[:4]:  # `python -m pip` reaches the package index, wherever that is
    sys.addaudithook(refuse_other_hosts)
