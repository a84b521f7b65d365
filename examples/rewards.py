"""A grader as the reward of a training loop, with partial credit: `python examples/rewards.py`.

The policy here only chooses among four answers, and learns by REINFORCE. A language model would write them.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import jaxlaws as jl

TEMPLATE = "Here it is:\n```python\nimport jax.numpy as jnp\n\ndef polymorphic_sum(x):\n    return {}\n```"
ANSWERS = ["x", "jnp.mean(x)", "jnp.sum(x[1:])", "jnp.sum(x)"]
STEPS, BATCH, LEARNING_RATE = 6, 4, 4.0


def reward(grader, answer):
    report = grader.grade(TEMPLATE.format(answer), "polymorphic_sum")
    return (report.score or 0) / report.max_score


def train():
    random, logits = np.random.default_rng(0), np.zeros(len(ANSWERS))
    with jl.Grader(timeout=20, jobs=2) as grader, ThreadPoolExecutor(2) as pool:
        for step in range(STEPS):
            chances = np.exp(logits) / np.exp(logits).sum()
            chosen = random.choice(len(ANSWERS), BATCH, p=chances)
            rewards = np.array(list(pool.map(lambda i: reward(grader, ANSWERS[i]), chosen)))
            logits += LEARNING_RATE * (rewards - rewards.mean()) @ (np.eye(len(ANSWERS))[chosen] - chances) / BATCH
            print(f"step {step}: mean reward {rewards.mean():.2f}")
    return ANSWERS[logits.argmax()]


if __name__ == "__main__":
    print("It has learned:", train())
