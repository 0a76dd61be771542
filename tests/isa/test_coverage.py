"""No instruction is implemented without a test."""

import machine


def test_every_implemented_instruction_is_checked(claimed):
    assert sorted(machine.in_need_of_tests() - claimed) == []
