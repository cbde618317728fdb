import asyncio
import threading

from gnnserve.serve.batching import Batcher


def test_batches_fill_to_the_budget_and_drop_what_was_cancelled():
    batches, busy, release = [], threading.Event(), threading.Event()

    def run(items):
        batches.append("".join(items))
        busy.set()
        release.wait(30)
        return [{"x": None}[item] if item == "f" else item.upper() for item in items]

    async def scenario():
        batcher = Batcher("test", run, budget=10)
        lone = batcher.submit("a", 1)
        assert busy.wait(30)
        sizes = {"b": 4, "c": 4, "d": 4, "e": 4, "f": 4, "g": 50}
        waiting = {item: batcher.submit(item, size) for item, size in sizes.items()}
        waiting.pop("c").cancel()
        await asyncio.sleep(0)
        release.set()
        return await asyncio.gather(lone, *waiting.values(), return_exceptions=True)

    a, b, d, e, f, g = asyncio.run(scenario())
    assert batches == ["a", "bd", "ef", "e", "f", "g"]
    assert [a, b, d, e, g] == [["A"], ["B"], ["D"], ["E"], ["G"]] and isinstance(f, KeyError)
