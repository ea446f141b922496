"""The loop of a process that parses for a `ProcessPool`. A message is its length and its bytes."""

import sys
from collections.abc import Callable

LENGTH_BYTES = 8


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(LENGTH_BYTES) + message


def answer_each(answer: Callable[[bytes], bytes]) -> None:
    """Until standard input ends, as it does when the parent dies."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    while length := requests.read(LENGTH_BYTES):
        answers.write(framed(answer(requests.read(int.from_bytes(length)))))
        answers.flush()
