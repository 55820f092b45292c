"""The server's models work on the thread that calls them, since idle threads would spin."""

import psutil
from threadpoolctl import threadpool_info, threadpool_limits

from askahead.spec.intents import NO_CHANGES


def test_a_responder_starts_no_thread(live_bot, live_shop):
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    for model in (live_bot, live_shop):
        with model.store.bundle(model.store.live().version) as bundle:
            model.task.load_responder(bundle, None, NO_CHANGES)  # libraries start some, only once
            before = threads()
            responder = model.task.load_responder(bundle, None, NO_CHANGES)
        responder.scores(model.task.inference.query_type.warm_ups()[-1], 0)
        assert threads() <= before


def test_the_server_leaves_blas_one_thread(live_bot, serve):
    with threadpool_limits(2, "blas"):
        serve(live_bot).get("/v2/health/ready")
        assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} <= {1}
