"""Milliseconds for one iteration of one seed: edgenoise against PyG, on one thread.

Usage: python benchmarks/links.py [--models gae vgae arge arvge] [--seeds 10] [--stock-allocator]

edgenoise's time includes its evaluation every 50 iterations. PyG's includes none.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from itertools import product
from multiprocessing import get_context

import torch
from pyg import PygTrainer, keep_freed_memory
from timing import milliseconds, product_turn, repeated

from edgenoise.study.data.named import LINK_SETS


@lru_cache(maxsize=2)
def rival(name: str, model: str, loss: str, sparse: bool) -> PygTrainer:
    torch.set_num_threads(1)
    return PygTrainer(LINK_SETS[name](), model, loss, sparse=sparse)


def rival_steps(rate: float, name: str, model: str, loss: str, sparse: bool) -> int:
    step = partial(rival(name, model, loss, sparse).step, rate)
    return repeated(step, 2 if model.startswith("ar") else 6)()


def turn_in(process: ProcessPoolExecutor, *arguments: object) -> int:
    return process.submit(rival_steps, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", default=["cora", "citeseer"])
    parser.add_argument("--models", nargs="+", default=["gae"])
    parser.add_argument("--losses", nargs="+", default=["dense", "sampled"])
    parser.add_argument("--rate", type=float, default=0.2)
    parser.add_argument("--seeds", type=int, default=1, help="how many edgenoise trains together")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--stock-allocator", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    # PyG gets a process of its own, since the allocator's state belongs to the process.
    tuning = None if arguments.stock_allocator else keep_freed_memory
    process = ProcessPoolExecutor(1, get_context("spawn"), tuning)
    print("data      model  loss     edgenoise     PyG  ratio  PyG, sparse features  ratio")
    for name, model, loss in product(arguments.data, arguments.models, arguments.losses):
        dataset = LINK_SETS[name]()
        settings = {"data.name": name, "model.name": model, "train.loss": loss}
        settings |= {"noise.rate": arguments.rate, "seeds": arguments.seeds}
        rivals = {"ours": product_turn(dataset, settings)}
        for label, sparse in (("plain", False), ("sparse", True)):
            rivals[label] = partial(turn_in, process, arguments.rate, name, model, loss, sparse)
        ours, plain, sparse = milliseconds(rivals, arguments.rounds).values()
        print(
            f"{name:9} {model:6} {loss:8} {ours:9.2f} {plain:7.1f} {plain / ours:6.1f} "
            f"{sparse:21.1f} {sparse / ours:6.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
