from random import Random

import pytest

from ryu_apps.state.pools import free_numbers


@pytest.mark.parametrize("seed", range(20))
def test_every_free_number_is_given_once(seed):
    random, numbers = Random(seed), range(10, 400)
    taken = set(random.sample(numbers, random.randrange(len(numbers))))
    free, given = set(numbers) - taken, []
    for number in free_numbers(numbers, taken.__contains__):
        taken.add(number)
        given.append(number)
    assert sorted(given) == sorted(free)


def test_the_next_after_a_long_run_takes_few_looks():
    looks = []
    assert next(free_numbers(range(1 << 24), lambda n: looks.append(n) or n < 100_000)) == 100_000
    assert len(looks) < 100
