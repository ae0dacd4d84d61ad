"""A program for `roundpen exec`: counts the primes below a million."""

LIMIT = 1_000_000

is_prime = [False, False] + [True] * (LIMIT - 2)
for number in range(2, 1001):
    if is_prime[number]:
        is_prime[number * number :: number] = [False] * len(range(number * number, LIMIT, number))
print(sum(is_prime))
