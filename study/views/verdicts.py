"""What a study found, in plain sentences. Only an interval that leaves out 0 is a finding."""

from collections.abc import Iterator

from edgenoise.study.results.summary import Answer, Difference
from edgenoise.study.tasks.metrics import METRICS, TERMS_ALONE
from edgenoise.study.views.values import Named, metric_value


def verdicts(answer: Answer) -> list[str]:
    """How good the model is, whether that beats the baselines, and whether noise helped."""
    return [
        *_quality(answer),
        *_against_baselines(answer),
        *_of_autoencoder(answer),
        *_of_noise(answer),
    ]


def difference_text(difference: Difference, metric: str) -> str:
    """With the widest interval that there is."""
    ends = difference.over_seeds_and_test or difference.over_seeds
    size = max(map(abs, ends or [difference.mean]))
    mean = metric_value(metric, difference.mean, "+", size) + " points" * METRICS[metric].is_share
    if ends is None:
        return f"{mean} (one seed gives no interval)"
    low, high = (metric_value(metric, end, "+", size) for end in ends)
    return f"{mean} (95% interval {low} to {high})"


def _finding(difference: Difference, metric: str) -> int:
    """+1 if it is clearly for the better, −1 if clearly for the worse, and else 0."""
    low, high = difference.over_seeds_and_test or difference.over_seeds or (0, 0)
    return ((low > 0) - (high < 0)) * _sign(metric)


def _sign(metric: str) -> int:
    return 1 if METRICS[metric].is_share else -1


def _amount(metric: str, value: float) -> str:
    return metric_value(metric, value) + "%" * METRICS[metric].is_share


def _in_words(answer: Answer) -> list[str]:
    """The metrics that say what a user gets."""
    return [m for m, about in METRICS.items() if about.sentence and m in answer.winner.test]


def _quality(answer: Answer) -> Iterator[str]:
    test, told = answer.winner.test, _in_words(answer)
    yield from (METRICS[metric].sentence.format(_amount(metric, test[metric])) for metric in told)
    if answer.metric not in told:
        yield f"Test {Named(answer.metric)} is {_amount(answer.metric, test[answer.metric])}."


def _best_baseline(answer: Answer, metric: str) -> tuple[str, float] | None:
    rivals = [
        (n, m[metric]) for n, m in answer.baselines.items() if metric in m and n != TERMS_ALONE
    ]
    return max(rivals, key=lambda rival: _sign(metric) * rival[1], default=None)


def _against_baselines(answer: Answer) -> Iterator[str]:
    metric = answer.metric
    if best := _best_baseline(answer, metric):
        gain = answer.over_baselines[best[0]]
        unclear = "is not clearly ahead of" if _sign(metric) * gain.mean > 0 else "does not beat"
        verb = {1: "beats", 0: unclear, -1: "loses to"}[_finding(gain, metric)]
        yield (
            f"The model {verb} the best baseline, {Named(best[0])}: its {Named(metric)} differs by "
            f"{difference_text(gain, metric)}."
        )
    for other in [each for each in _in_words(answer) if each != metric]:
        ours = answer.winner.test[other]
        if (best := _best_baseline(answer, other)) and _sign(other) * (best[1] - ours) > 0:
            yield (
                f"In {Named(other)} it trails {Named(best[0])}, with {_amount(other, ours)} "
                f"against {_amount(other, best[1])}."
            )


def _of_autoencoder(answer: Answer) -> Iterator[str]:
    if gain := answer.over_baselines.get(TERMS_ALONE):
        verbs = {1: "adds to", 0: "adds nothing clear to", -1: "does worse than"}
        yield (
            f"The autoencoder {verbs[_finding(gain, answer.metric)]} the ranker alone: "
            f"{difference_text(gain, answer.metric)}."
        )


def _of_noise(answer: Answer) -> Iterator[str]:
    if effect := answer.noise_effect:
        lost = ", and the winner loses to its control" * answer.winner.record.noisy
        found = {
            1: "Noise helps",
            0: "This study cannot tell whether noise helps",
            -1: f"Noise hurts{lost}",
        }
        yield (
            f"{found[_finding(effect, answer.metric)]}: it changes test {Named(answer.metric)} by "
            f"{difference_text(effect, answer.metric)}."
        )
