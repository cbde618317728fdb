"""Runs a function in each process of a gloo group on loopback."""

import multiprocessing
import os
from contextlib import contextmanager


def _in_group(rank, count, store, work, arguments, outcomes):
    from torch import distributed, set_num_threads

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=count)
    try:
        outcome = work(*arguments)
    except Exception as error:
        outcome = error
    outcomes.send(outcome)


@contextmanager
def started(store, work, arguments_by_rank):
    """Yield each process with the pipe through which its result, or its exception, comes."""
    # Torch is imported once, and not by each process.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gnnserve.train.training", "torch._dynamo"])
    members = []
    try:
        for rank, arguments in enumerate(arguments_by_rank):
            receiver, sender = context.Pipe(duplex=False)
            count = len(arguments_by_rank)
            process = context.Process(
                target=_in_group, args=(rank, count, store, work, arguments, sender)
            )
            process.start()
            sender.close()
            members.append((process, receiver))
        yield members
    finally:
        for process, _ in members:
            process.kill()
            process.join()


def outcomes(store, work, arguments_by_rank):
    """Each process's result, or its exception."""
    with started(store, work, arguments_by_rank) as members:
        return [receiver.recv() for _, receiver in members]


def train_on_cpu(recipe, data, out):
    from gnnserve.train import train

    return train(recipe, data, out, resume=True, device="cpu", threads=1)


def train_until_killed(recipe, data, out, steps):
    """Train, and after `steps` steps be killed as the system kills a process."""
    import signal

    from gnnserve.train.schedule import Schedule

    learning_rate = Schedule.learning_rate

    def learning_rate_or_death(schedule, step):
        if step == steps:
            os.kill(os.getpid(), signal.SIGKILL)
        return learning_rate(schedule, step)

    Schedule.learning_rate = learning_rate_or_death
    return train_on_cpu(recipe, data, out)
