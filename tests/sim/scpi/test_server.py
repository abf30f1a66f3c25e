import threading

import pytest


def test_server_counts_exchanges_by_role(bench):
    bench.supply.query("VOLT 1;VOLT?")
    bench.supply.query("*OPC?")
    counts = {role: counter.exchanges for role, counter in bench.simulator.traffic.items()}
    assert counts == {"generator": 0, "analyzer": 0, "supply": 2}


@pytest.mark.parametrize(("delivered", "expected"), [(False, "0"), (True, "5")])
def test_dropped_link_resets_connection_once(bench, delivered, expected):
    bench.simulator.inject({"dropped_link": {"instrument": "supply", "delivered": delivered}})
    with pytest.raises(ConnectionError):
        bench.supply.query("VOLT 5")
    bench.connect("supply")
    assert bench.supply.query("VOLT?") == expected


def test_hang_sends_no_reply(bench):
    bench.simulator.inject("hang")
    bench.analyzer.socket.settimeout(0.1)
    with pytest.raises(TimeoutError):
        bench.analyzer.query("*IDN?")


def test_hang_releases_its_thread_when_client_disconnects(bench):
    bench.simulator.inject({"hang": {"instrument": "supply", "exchange": 3}})
    bench.supply.query("*OPC?")
    earlier_threads = set(threading.enumerate())
    bench.connect("supply")
    bench.supply.query("*OPC?")
    (thread,) = set(threading.enumerate()) - earlier_threads
    bench.supply.write("*OPC?")
    bench.supply.close()
    thread.join(10)
    assert not thread.is_alive()


def test_late_reply_arrives_only_after_next_message(bench):
    bench.simulator.inject("late_reply")
    bench.analyzer.write("*TST?")
    bench.analyzer.socket.settimeout(0.1)
    with pytest.raises(TimeoutError):
        bench.analyzer.socket.recv(1)
    bench.analyzer.socket.settimeout(30)
    assert [bench.analyzer.query("*OPC?"), bench.analyzer.read_line()] == ["0", "1"]


@pytest.mark.parametrize(("delivered", "expected"), [(False, "0"), (True, "5")])
def test_instrument_error_queues_hardware_error(bench, delivered, expected):
    bench.simulator.inject({"instrument_error": {"instrument": "supply", "delivered": delivered}})
    assert bench.supply.query("VOLT 5;VOLT?") == expected
    assert bench.supply.read_error_code() == -240


def test_truncated_block_halves_upload(bench):
    bench.simulator.inject({"truncated_block": {"instrument": "generator"}})
    bench.upload_file(b"abcdef")
    assert bench.generator.query_block("MMEM:DATA? 'a.wv'") == b"abc"


def test_truncated_block_halves_samples_but_not_scalars(bench):
    bench.tune_analyzer(sample_count=100).simulator.inject("truncated_block")
    assert len(bench.analyzer.query_block("READ:WAV1?")) == 7 * 4
    bench.analyzer.write("FETC:WAV0?")
    complete_length = len(b"#3800") + 800 + len(b"\n")
    assert bench.analyzer.stream.read(complete_length // 2).startswith(b"#3800")
    assert bench.analyzer.query("*OPC?") == "1"
