"""From start to ready with one model, and the memory held after a prediction."""

from functools import partial
from math import inf

from benchmarks import servers
from benchmarks.harness import Contestant, Timed, print_results, race
from benchmarks.processes import FIRST_CORE, family, temporary_folder
from benchmarks.targets import duration, memory, relative_cost

from . import contestants, model

ROUNDS = 3


def start_and_memory():
    row, serving_bytes, family_bytes = model.problem().x[:1], {}, {}

    def entry(name, start, question):
        def run():
            with start() as server:
                reply = server.send(question.request).answer
                sizes = [member.memory_info().rss for member in family(server.process)]
                serving_bytes[name], family_bytes[name] = sizes[0], sum(sizes)
                return Timed(server.start_seconds, reply)

        return Contestant(name, run, question.check)

    with temporary_folder() as folder:
        # Stores the model that each timed start loads.
        with contestants.betahat(data_dir=folder):
            pass
        entries = [
            entry(
                "betahat", partial(servers.betahat, core=FIRST_CORE, data_dir=folder), model.as_matrix(row)
            ),
            entry(contestants.MLSERVER, contestants.mlserver, model.as_json_tensor(row)),
        ]
        results = race(entries, ROUNDS, allowance=inf)
    print_results("start to ready", results)
    yield relative_cost("start to ready", *map(duration, results), 0.5)
    for title, sizes, at_most in (
        ("memory of the serving process", serving_bytes, 0.5),
        ("memory of all processes, fit workers included", family_bytes, None),
    ):
        figures = (memory(r.name, sizes[r.name]) if r.name in sizes else duration(r) for r in results)
        yield relative_cost(title, *figures, at_most)
