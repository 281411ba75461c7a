"""The same answers from a real scheduler and two worker processes on loopback."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import seqmine
from seqmine.core.progress import watching
from seqmine.io.partitions.layout import PartitionLayout
from seqmine.search.partitions import rounds
from seqmine.search.running import cluster
from seqmine.synthetic.catalogue import WEIGHTS
from seqmine.synthetic.planted import SHOP_COLUMNS
from tests.command import run
from tests.locations import EXAMPLES
from tests.messages import refused

distributed = pytest.importorskip("distributed")
connection = pytest.importorskip("seqmine.core.connection")
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
pytestmark = pytest.mark.xdist_group("cluster")

RUNS = {
    "frequent": {"min_support": "1%", "closed": True, "max_length": 4},
    "utility": {"min_support": 5, "top": 40, "max_length": 5},
    "periodic": {"min_sequences": 2},
    "weighted": {"weights": WEIGHTS, "min_support": "2%"},
    "segments": {"min_support": "2%", "top": 100, "max_length": 5},
    "rules": {"min_support": "2%", "max_length": 7},
    "significant": {},
}


@pytest.fixture(scope="module")
def client():
    with (
        # By default, a killed worker that takes over 15 s to restart is dropped from the cluster.
        connection.dask.config.set({"distributed.deploy.lost-worker-timeout": "120s"}),
        distributed.LocalCluster(n_workers=2, **LOOPBACK) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def shop():
    return seqmine.read(seqmine.generate("shop", sequences=1000), **SHOP_COLUMNS)


@pytest.mark.parametrize("miner", RUNS)
def test_every_miner(client, shop, miner):
    mine = getattr(seqmine, miner)
    local = mine(shop, **RUNS[miner]).to_polars()
    assert len(local)
    assert mine(shop, client=client, **RUNS[miner]).to_polars().equals(local)


def test_the_command(client):
    arguments = ["frequent", EXAMPLES / "wspan.csv", "--min-support", "2", "--format", "csv"]
    assert run(*arguments, "--scheduler", client.scheduler.address).out == run(*arguments).out


def test_a_heavy_prefix_is_split_and_outlives_a_killed_worker(client, monkeypatch):
    data = [["start", *(f"item {number:02}" for number in range(21))]] * 2
    options = {
        "min_support": 2,
        "starts_with": "start",
        "min_length": 12,
        "max_length": 12,
        "top": 99,
    }
    # Short slices, so that there are many on any machine.
    client.run(exec, "import seqmine.search.running.cluster as c; c._SLICE_SECONDS = 0.01", {})
    victim, slices = min(client.run(os.getpid).values()), []
    take_in = cluster.ClusterPool._take_in

    def kill_midway(pool, future):
        slices.append(future)
        if len(slices) == 3:
            os.kill(victim, signal.SIGKILL)
        take_in(pool, future)

    monkeypatch.setattr(cluster.ClusterPool, "_take_in", kill_midway)
    found = seqmine.frequent(data, client=client, **options)
    local = seqmine.frequent(data, **options)
    assert len(slices) > 3
    assert found.to_polars().equals(local.to_polars())
    assert found.stats.candidates == local.stats.candidates


@pytest.mark.parametrize("budget", [{"max_patterns": 1000}, {"timeout": 0.3}])
def test_budgets_stop_it_and_leave_nothing_behind(client, budget):
    with pytest.raises(seqmine.SearchStopped):
        seqmine.frequent([list(map(str, range(40)))] * 2, min_support=2, client=client, **budget)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "seqmine" in name]


def test_an_address_with_no_scheduler(monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with refused("Cannot reach a Dask scheduler"):
            seqmine.frequent([["a"]], scheduler=f"tcp://127.0.0.1:{held.getsockname()[1]}")


@pytest.fixture
def empty_cluster(monkeypatch):
    monkeypatch.setattr(connection, "_CHECK_SECONDS", 0.05)
    with distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOOPBACK) as one:
        yield one


def test_an_adaptive_cluster_starts_a_worker(empty_cluster):
    empty_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
    assert len(seqmine.frequent([["a", "b"]] * 2, scheduler=empty_cluster.scheduler_address)) > 0


def test_losing_every_worker_is_said_and_ends_the_wait(empty_cluster, monkeypatch, caplog):
    empty_cluster.scale(1)
    monkeypatch.setattr(cluster.ClusterPool, "share_left", lambda _: empty_cluster.scale(0) or 1)
    endless = [list(map(str, range(60)))] * 2
    with (
        connection.dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
        pytest.raises(seqmine.SearchStopped, match="has had no workers for 1 s"),
    ):
        seqmine.frequent(
            endless,
            min_support=2,
            max_patterns=10**9,
            progress=True,
            scheduler=empty_cluster.scheduler_address,
        )
    assert "Waiting up to 1 s" in caplog.text


@pytest.mark.parametrize(
    ("install", "cause"),
    [("None", "no seqmine"), ("types.SimpleNamespace(__version__='0.0.1')", "seqmine 0.0.1")],
)
def test_a_worker_with_another_install(client, install, cause):
    swap = "import sys, types, seqmine; sys.real = seqmine; sys.modules['seqmine'] = "
    client.run(exec, swap + install, {})
    try:
        with refused(f"The Dask worker at tcp://127.0.0.1:.* has {cause}. Install seqmine"):
            seqmine.frequent([["a"]], client=client)
    finally:
        client.run(exec, "import sys; sys.modules['seqmine'] = sys.real", {})


@pytest.fixture(scope="module")
def shop_files(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("shop"), seqmine.generate("shop", sequences=1000)
    for number in range(3):
        rows[number::3].write_parquet(folder / f"part-{number}.parquet")
        rows[number::3].write_csv(folder / f"part-{number}.csv")
    return folder


@pytest.mark.parametrize("files", ["*.parquet", "*.csv"])
def test_workers_read_and_hold_the_partitions(client, shop_files, files, monkeypatch):
    monkeypatch.setattr(PartitionLayout, "batch_events", 200)
    client.wait_for_workers(2, timeout=120)  # an earlier test kills one, and it restarts slowly
    whole = seqmine.read(shop_files / files, **SHOP_COLUMNS)
    held = seqmine.read(shop_files / files, client=client, partitions=6, **SHOP_COLUMNS)
    assert held.describe() == whole.describe()
    assert (
        len({worker for one in client.who_has(held.shelf.futures).values() for worker in one}) == 2
    )
    for miner in RUNS if files == "*.parquet" else ["frequent"]:
        mine = getattr(seqmine, miner)
        assert mine(held, **RUNS[miner]).to_polars().equals(mine(whole, **RUNS[miner]).to_polars())


def test_a_pass_that_would_not_fit_is_no_failure_on_the_workers(client, shop_files, monkeypatch):
    monkeypatch.setattr(rounds, "_MOST_CANDIDATE_BYTES", 1000)
    held = seqmine.read(shop_files, client=client, partitions=2, **SHOP_COLUMNS)
    stages = set()
    with watching(lambda stage, _: stages.add(stage)):
        seqmine.frequent(held, min_support=50, max_length=2)
    assert {"Pass 1: finding candidates", "Pass 2: patterns of length 1"} <= stages
    assert "TooManyRows" not in str(client.get_worker_logs())


def test_a_killed_workers_partitions_are_rebuilt(client, shop_files):
    held = seqmine.read(shop_files, client=client, partitions=6, **SHOP_COLUMNS)
    holder = next(iter(client.who_has(held.shelf.futures).values()))[0]
    victims = [client.run(os.getpid)[holder]]

    def kill_midway(stage, _):
        if stage.startswith("Pass 2") and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with watching(kill_midway):
        found = seqmine.frequent(held, min_support=12, max_length=3)
    whole = seqmine.frequent(seqmine.read(shop_files, **SHOP_COLUMNS), min_support=12, max_length=3)
    assert not victims
    assert found.to_polars().equals(whole.to_polars())


def list_search_state(client):
    """The names of the plugins and tasks that searches hold on the scheduler and the workers."""
    names = client.run_on_scheduler(
        lambda dask_scheduler: [
            *dask_scheduler.worker_plugins,
            *dask_scheduler.plugins,
            *dask_scheduler.tasks,
        ]
    )
    worker_names = client.run(lambda dask_worker: [*dask_worker.plugins, *dask_worker.data])
    return set(map(str, itertools.chain(names, *worker_names.values())))


@pytest.mark.parametrize("partitions", [None, 2])
def test_a_killed_client_leaves_no_data_on_the_cluster(client, shop_files, partitions):
    script = (
        "import signal, sys, seqmine\n"
        "from seqmine.core.connection import Connection\n"
        "from seqmine.synthetic.planted import SHOP_COLUMNS\n"
        "options = {'scheduler': sys.argv[2]}\n"
        f"data = seqmine.read(sys.argv[1], partitions={partitions}, **options, **SHOP_COLUMNS)\n"
        "get_result = Connection.result\n"
        "def wait_for_kill(connection, future):\n"
        "    result = get_result(connection, future)\n"
        "    if future.key.startswith('_run_as'):\n"
        "        print('searching', flush=True), signal.pause()\n"
        "    return result\n"
        "Connection.result = wait_for_kill\n"
        "seqmine.frequent(data, min_support=12, max_length=3, **options)\n"
    )
    initial_state = list_search_state(client)
    command = [sys.executable, "-c", script, shop_files, client.scheduler.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "searching\n"
            assert list_search_state(client) - initial_state
        finally:
            process.kill()
    deadline = time.monotonic() + 20
    while (remaining := list_search_state(client) - initial_state) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not remaining
