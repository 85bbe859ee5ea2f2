import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from reprieve.history.database import connect
from tests.sandbox import wait_for
from tests.team import Team

PULLS, COMMANDS, DELIVERIES = 3, 20, 400


def test_a_flood_of_deliveries_and_two_kills_lose_no_command_and_double_no_pipeline(box, gitea, database):
    """The comments exist only in the webhooks, so no refresh can make up for one that the server drops."""
    team, chance = Team(box, gitea), random.Random(1)
    team.variables["REPRIEVE_DATABASE"] = str(database)
    with ExitStack() as stack:
        servers = [
            stack.enter_context(team.server(webhooks=False)) for _ in range(1 if isinstance(database, Path) else 2)
        ]
        pulls = [team.propose(f"work-{number}", wait=False) for number in range(PULLS)]
        hints = [
            {"action": "synchronized", "repository": {"full_name": team.repository}}
            | {"pull_request": gitea.call("GET", f"{team.path}/pulls/{pull}")}
            for pull in pulls
        ]
        for hint in hints:
            servers[0].deliver(hint)
        wait_for(lambda: all(map(team.status, pulls)))
        commands = [
            team.comment_event(
                chance.choice(pulls), 10**6 + n, "/bot kill" if n % 10 == 3 else "/bot run", at=time.time() + n
            )
            for n in range(COMMANDS)
        ]
        deliveries = [(chance.gauss(n * 20, 60), one) for n, one in enumerate(commands) for _ in range(10)]
        deliveries += [
            (chance.uniform(0, DELIVERIES), chance.choice(hints)) for _ in range(DELIVERIES - len(deliveries))
        ]
        deliveries.sort(key=lambda pair: pair[0])

        def deliver(number):
            payload = deliveries[number][1]
            if number in (120, 260):
                servers[0].kill()
                servers[0].start()
            for _ in range(300):  # only an answer counts, and a forge would leave it at one try
                with suppress(httpx.TransportError):
                    assert servers[number % len(servers)].deliver(payload, str(number)).status_code == 202
                    return payload.get("comment", {}).get("id")
                time.sleep(0.1)
            return None

        with ThreadPoolExecutor(4) as threads:
            acknowledged = set(threads.map(deliver, range(DELIVERIES))) - {None}
        assert len(acknowledged) == COMMANDS
        replies = {one["comment"]["id"]: team.reply(one["issue"]["number"], one["comment"]["id"]) for one in commands}
        assert sum(len(team.comments(pull)) for pull in pulls) == COMMANDS
        started = [reply.split()[2] for reply in replies.values() if reply.startswith("## Pipeline")]
        with connect(database) as (opened, _):
            assert (
                opened.connection.exec_driver_sql("SELECT count(*) FROM pipelines").scalar()
                == len(set(started))
                == len(started)
            )
        for pull in pulls:
            last = max(one["comment"]["id"] for one in commands if one["issue"]["number"] == pull)
            assert (replies[last].partition("\n")[0].endswith("passed"), team.status(pull)) == (True, "success")
    assert [line for server in servers for line in server.logged() if line["level"] == "error"] == []
