"""A seeded citation-like graph, for trying edgenoise without a network."""

import numpy as np

from edgenoise.study.data.dataset import LinkData, feature_matrix, numbered, simple_edges

PAPERS, FIELDS, TOPICS_PER_FIELD = 800, 6, 5
VOCABULARY, WORDS_PER_PAPER = 600, 18


def citations() -> LinkData:
    """Papers cite earlier ones, preferring their own topic and the much-cited."""
    random = np.random.RandomState(0)  # the one NumPy generator whose stream is frozen
    topic = random.randint(FIELDS * TOPICS_PER_FIELD, size=PAPERS)
    field = topic // TOPICS_PER_FIELD
    fame = np.ones(PAPERS)
    links = []
    for paper in range(1, PAPERS):
        affinity = 1 + 15 * (field == field[paper]) + 300 * (topic == topic[paper])
        odds = (affinity * fame)[:paper]
        cited = random.choice(paper, 1 + random.poisson(1.5), p=odds / odds.sum())
        fame[cited] += 0.5
        links += [(paper, other) for other in cited]

    topic_words = random.dirichlet(np.full(VOCABULARY, 0.05), FIELDS * TOPICS_PER_FIELD)
    field_words = random.dirichlet(np.full(VOCABULARY, 0.1), FIELDS)
    word_odds = 0.15 * topic_words[topic] + 0.25 * field_words[field] + 0.6 / VOCABULARY
    words = random.random_sample(word_odds.shape) < WORDS_PER_PAPER * word_odds
    note = "a generated, citation-like graph: its scores say nothing about real data"
    edges, _, _ = simple_edges(*np.array(links).T)
    return LinkData(numbered(PAPERS), edges, feature_matrix(words), notes=(note,))
