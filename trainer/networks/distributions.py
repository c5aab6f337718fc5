"""The log probabilities of an actor's actions, and their gradients, for compiled code.

Heads are (heads, columns), as an Mlp gives them. `rows` says which sample is in each column.
"""

import math
from typing import NamedTuple

import numpy as np

from sim.compiling import compiled
from trainer.networks.products import ONE, ZERO, Indices, Singles

HALF, TWO = np.float32(0.5), np.float32(2)
LEAST_LOG_STD, MOST_LOG_STD = np.float32(-6), np.float32(2)  # of a squashed Gaussian


class Distribution(NamedTuple):
    """A Gaussian about the heads if it has a `log_std`, or else a softmax for each output."""

    log_std: Singles
    d_log_std: Singles
    sizes: Indices  # each output's choices


@compiled
def set_log_probabilities(
    law: Distribution, heads: Singles, actions: Singles, rows: Indices, logs: Singles
) -> None:
    """Up to a constant, which cancels in every ratio."""
    for column in range(len(rows)):
        logs[column] = ZERO
    for output in range(len(law.log_std)):
        log_std, precision = law.log_std[output], np.exp(-law.log_std[output])
        for column in range(len(rows)):
            z = (actions[rows[column], output] - heads[output, column]) * precision
            logs[column] -= HALF * z * z + log_std
    for output in range(len(law.sizes)):
        first, size = output * len(heads) // len(law.sizes), law.sizes[output]
        for column in range(len(rows)):
            logs[column] -= _log_sum_exp(heads, first, size, column)
            for choice in range(size):
                if choice == actions[rows[column], output]:
                    logs[column] += heads[first + choice, column]


@compiled
def set_d_heads(
    law: Distribution,
    heads: Singles,
    actions: Singles,
    rows: Indices,
    d_logs: Singles,
    d_entropy: float,
    d_heads: Singles,
) -> None:
    """From the gradient by each log probability and each entropy. It adds to `d_log_std` too."""
    for output in range(len(law.log_std)):
        precision, total = np.exp(-law.log_std[output]), ZERO
        for column in range(len(rows)):
            z = (actions[rows[column], output] - heads[output, column]) * precision
            d_heads[output, column] = d_logs[column] * z * precision
            total += d_logs[column] * (z * z - ONE)
        law.d_log_std[output] += total + d_entropy * len(rows)
    for output in range(len(law.sizes)):
        first, size = output * len(heads) // len(law.sizes), law.sizes[output]
        for column in range(len(rows)):
            log_sum, entropy = _log_sum_exp(heads, first, size, column), ZERO
            for head in range(first, first + len(heads) // len(law.sizes)):
                log = heads[head, column] - log_sum
                d_heads[head, column] = np.exp(log) if head < first + size else ZERO
                entropy -= d_heads[head, column] * log
            for choice in range(size):
                chance = d_heads[first + choice, column]
                surprise = log_sum - heads[first + choice, column]
                chosen = ONE if choice == actions[rows[column], output] else ZERO
                of_entropy = d_entropy * chance * (surprise - entropy)
                d_heads[first + choice, column] = d_logs[column] * (chosen - chance) + of_entropy


def _log_sum_exp(heads: Singles, first: int, size: int, column: int) -> np.float32:
    highest, total = heads[first, column], ZERO
    for head in range(first, first + size):
        highest = max(highest, heads[head, column])
    for head in range(first, first + size):
        total += np.exp(heads[head, column] - highest)
    return highest + np.log(total)


@compiled
def draw_squashed(
    heads: Singles, noise: Singles, rows: Indices, actions: Singles, logs: Singles
) -> None:
    """From a Gaussian through tanh. Sets (outputs, columns) actions and their log probabilities."""
    outputs = len(heads) // 2
    for column in range(len(rows)):
        logs[column] = -outputs * math.log(4 * math.sqrt(2 * math.pi))
    for output in range(outputs):
        for column in range(len(rows)):
            log_std = min(max(heads[outputs + output, column], LEAST_LOG_STD), MOST_LOG_STD)
            z = noise[rows[column], output]
            raw = heads[output, column] + np.exp(log_std) * z
            # So written, tanh and the log of its derivative neither overflow nor cost much.
            small = np.exp(-TWO * abs(raw))
            actions[output, column] = np.copysign((ONE - small) / (ONE + small), raw)
            logs[column] += TWO * (abs(raw) + np.log(ONE + small)) - HALF * z * z - log_std


@compiled
def set_squashed_d_heads(
    heads: Singles,
    noise: Singles,
    rows: Indices,
    actions: Singles,
    d_actions: Singles,
    d_log: float,
    d_heads: Singles,
) -> None:
    """From the gradient by a draw's actions, and by each of its log probabilities."""
    outputs = len(heads) // 2
    for output in range(outputs):
        for column in range(len(rows)):
            action, log_std = actions[output, column], heads[outputs + output, column]
            d_raw = d_actions[output, column] * (ONE - action * action) + 2 * d_log * action
            d_heads[output, column], d_heads[outputs + output, column] = d_raw, ZERO
            if LEAST_LOG_STD <= log_std <= MOST_LOG_STD:
                offset = np.exp(log_std) * noise[rows[column], output]
                d_heads[outputs + output, column] = d_raw * offset - d_log
