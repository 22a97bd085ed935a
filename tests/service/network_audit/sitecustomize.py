"""Python loads this in every process that has its directory on PYTHONPATH.

It logs each address that the process resolves, connects to or sends to, and rejects non-loopback addresses.
"""

import ipaddress
import os
import sys

LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
SEND_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg")


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def audit_socket_event(event, arguments):
    if event in LOOKUP_EVENTS and arguments[0]:
        host = arguments[0]
    elif event in SEND_EVENTS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = os.fsdecode(host)
    with open(os.environ["TEST_ADDRESS_LOG"], "a") as log:
        print("loopback" if is_loopback(host) else "remote", host, repr(sys.orig_argv[1:]), file=log)
    if not is_loopback(host):
        raise PermissionError(f"{host} is not a loopback address")


sys.addaudithook(audit_socket_event)
