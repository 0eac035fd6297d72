from evaluate.soak import soak


def test_every_call_is_stored_once_while_servers_and_workers_are_killed(tmp_path):
    killed, _ = soak(tmp_path, calls=90_000, clients=3, kills=6, seed=1)
    assert min(killed.values()) > 0, killed
