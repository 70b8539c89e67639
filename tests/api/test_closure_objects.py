import array
import string
import threading
from collections import ChainMap, deque
from types import MappingProxyType, SimpleNamespace

import pytest

import durable
from durable import activity
from durable.api.fingerprint import Code


class Account:
    def __init__(self, user):
        self.user = user
        self.lock = threading.Lock()


HOLDERS = {
    "an object": (Account, lambda held: held.user),
    "a list of objects": (lambda user: [Account(user)], lambda held: held[0].user),
    "a dict with a live value": (
        lambda user: {"user": user, "lock": threading.Lock()},
        lambda held: held["user"],
    ),
    "a set": (lambda user: {Account(user)}, lambda held: next(iter(held)).user),
    "a dict's key": (lambda user: {Account(user): 1}, lambda held: next(iter(held)).user),
    "a read-only mapping": (lambda user: MappingProxyType({1: Account(user)}), lambda held: held[1].user),
    "a chain of mappings": (lambda user: ChainMap({"a": Account(user)}), lambda held: held["a"].user),
    "a deque": (lambda user: deque([Account(user)]), lambda held: held[0].user),
    "a namespace": (lambda user: SimpleNamespace(a=Account(user)), lambda held: held.a.user),
    "a library's object": (string.Template, lambda held: held.template),
    "an object written in C": (
        lambda user: array.array("b", user.encode()),
        lambda held: bytes(held).decode(),
    ),
}
ran = []


@pytest.mark.parametrize("holder", HOLDERS)
async def test_the_data_inside_what_cannot_be_stored_counts(holder):
    hold, read = HOLDERS[holder]

    async def main(user):
        held = hold(user)

        @activity(ignore="ran")
        def who():
            ran.append(read(held))
            return read(held)

        return await who()

    ran.clear()
    users = ["alice", "alice", "bob"]
    assert [await durable.run(main, user, id="r") for user in users] == users
    assert ran == ["alice", "bob"]


def closure_of(held):
    return Code(lambda: held).closure


def test_a_set_of_objects_that_refer_to_each_other_counts_in_no_order():
    def club(users):
        members = {Account(user) for user in users}
        for member in members:
            member.friends = members - {member}
        return closure_of(members)

    users = list(string.ascii_lowercase)
    assert club(users) == club(reversed(users)) != club([*users[1:], "other"])


def test_which_of_two_objects_a_third_refers_to_counts():
    def paying(index):
        accounts = [Account("alice"), Account("bob"), Account("shop")]
        accounts[2].payer = accounts[index]
        return closure_of(accounts)

    assert paying(0) == paying(0) != paying(1)


def test_the_end_of_a_long_chain_counts():
    def chain(held):
        for _ in range(2000):
            held = Account(held)
        return closure_of(held)

    assert chain("alice") != chain("bob")


def test_what_differs_in_each_process_does_not_count(project):
    script = """
import itertools, logging, os, random, sqlite3, time, unittest.mock, weakref
from durable.api.fingerprint import Code
def make(*held):
    return lambda: held
live = os.environ, random.Random(), itertools.count(os.getpid()), unittest.mock.Mock(at=time.time())
print(Code(make(*live, logging.getLogger(), sqlite3.connect(":memory:"), weakref.WeakSet())).closure)
"""
    assert project.python("-c", script).stdout == "b''\n"
