"""filtered.py CALLS FAMILIES COMMAND...: runs the command under a unit's system call filter."""

import ctypes
import errno
import os
import socket
import sys

ALLOW = ctypes.c_uint32(0x7FFF0000)
REFUSE = ctypes.c_uint32(0x00050000 | errno.EPERM)
EQUALS = 4


class Comparison(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("op", ctypes.c_int), ("data", ctypes.c_uint64 * 2))


_, calls, families, *command = sys.argv
seccomp = ctypes.CDLL(f"{sys.prefix}/lib/libseccomp.so")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(REFUSE))


def allow(name, *comparisons):
    # Other processors' calls have negative numbers.
    if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
        array = (Comparison * len(comparisons))(*comparisons)
        assert seccomp.seccomp_rule_add_array(rules, ALLOW, number, len(array), array) == 0


for call in set(calls.split()) - {"socket"}:
    allow(call)
for family in families.split():
    allow("socket", Comparison(0, EQUALS, (getattr(socket, family), 0)))
assert seccomp.seccomp_load(rules) == 0
os.execv(command[0], command)
