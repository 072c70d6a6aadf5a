"""How long each job takes, on a saved model's own latest sessions: `python -m benchmarks.job_speed MODEL`."""

import sys
from timeit import timeit

import pandas as pd

import nextpick
from benchmarks.measure import seconds
from nextpick.core.events import Event

COUNT, E_MAILS = 2_000, 100_000

if __name__ == "__main__":
    model = nextpick.load(sys.argv[1])
    log, ids, known = model.state.log, model.items.ids, model.state.users.ids or [None]
    spans = zip(log.starts[-COUNT - 1 : -1], log.starts[-COUNT:], strict=True)
    sessions = [[ids[item] for item in log.items[first:stop][:5]] for first, stop in spans]
    users, results = [known[n % len(known)] for n in range(COUNT)], [ids[:50]] * COUNT
    jobs = {
        "recommend": lambda rows: model.recommend(sessions[rows], users=users[rows]),
        "with reasons": lambda rows: model.recommend(sessions[rows], users=users[rows], reasons=True),
        "with repeats": lambda rows: model.recommend(sessions[rows], users=users[rows], exclude_seen=False),
        "the home page": lambda rows: model.recommend([[]] * len(users[rows]), users=users[rows]),
        "complete": lambda rows: model.complete(sessions[rows], users=users[rows]),
        "rerank 50 items": lambda rows: model.rerank(sessions[rows], results[rows], users=users[rows]),
        "with a filter": lambda rows: model.recommend(sessions[rows], users=users[rows], deny=ids[:1_000]),
    }
    for name, job in jobs.items():
        one = seconds(lambda n, job=job: job(slice(n, n + 1)), 300)
        rate = COUNT / seconds(lambda _, job=job: job(slice(None)), 1)
        print(f"{name}: one list {1e3 * one:.2f} ms, {rate:,.0f} lists a second", flush=True)

    everyone = [known[n % len(known)] for n in range(E_MAILS)]
    taken = timeit(lambda: model.recommend([[]] * E_MAILS, 10, everyone), number=1)
    print(f"{E_MAILS:,} e-mails: {taken:.1f} s")
    events = [Event(f"s{n}", item, None, "click", n) for n, items in enumerate(sessions) for item in items]
    print(f"observe_events, one: {1e6 * seconds(lambda n: model.observe_events([events[n]]), 300):.0f} µs")
    table = pd.DataFrame(events)[["session", "item"]]
    for rows in (table[:1], table):
        taken = seconds(lambda _, rows=rows: model.observe(rows), 5)
        print(f"observe, {len(rows):,} rows: {1e3 * taken:.0f} ms")
    one = seconds(lambda n: jobs["recommend"](slice(n, n + 1)), 300)
    print(f"recommend, after observing: one list {1e3 * one:.2f} ms")
