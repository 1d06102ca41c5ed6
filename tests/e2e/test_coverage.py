"""Each kind of data covers its own time, and what was not recorded is said to be so."""

from pathlib import Path

from support.etl import Session
from support.etl.gpu import Gpu
from support.game import Game


def record(path: Path, gpu_ms: range, events_lost: int = 0) -> Path:
    """Samples for 30 s, and GPU packets at those times."""
    game = Game(Session(events_lost=events_lost))
    context = Gpu(game.trace).adapter(None).device(4, None).context(phase=None)
    for moment in range(100, 30_001, 100):
        game.trace.at(moment)
        if moment in gpu_ms:
            context.dma(moment, moment)
        game.main.sample(game.exe + 0x1010)
    return game.trace.write(path)


def stream_findings(report) -> dict[str, tuple[float, float]]:
    return {
        finding["kind"]: (finding["from_ms"], finding["to_ms"])
        for finding in report["findings"]
        if finding["kind"] in ("stops_early", "starts_late")
    }


def test_both_ranges_and_the_loss_head_the_report(symd, tmp_path):
    trace = record(tmp_path / "game.etl", range(20_000, 30_001), events_lost=500)

    head = " ".join(symd.run("translate", trace).stdout.partition("Top processes")[0].split())
    report = symd.json(trace)

    assert "CPU samples 100 ms to 30.00 s" in head
    assert "GPU packets 20.00 s to 30.00 s" in head
    assert "Events lost 500" in head
    assert report["coverage"]["gpu"] == {
        "recorded": True,
        "events": 202,
        "from_ms": 20_000,
        "to_ms": 30_000,
    }
    assert stream_findings(report) == {"starts_late": (100, 20_000)}


def test_a_source_that_stops_early_is_a_finding(symd, tmp_path):
    report = symd.json(record(tmp_path / "game.etl", range(5001)))

    assert stream_findings(report) == {"stops_early": (5000, 30_000)}


def test_a_source_that_is_merely_sparse_is_not(symd, tmp_path):
    assert stream_findings(symd.json(record(tmp_path / "game.etl", range(0, 20_001, 5000)))) == {}


def test_a_quiet_trace_has_no_findings(symd, game, tmp_path):
    game.play(rounds=20)
    trace = game.trace.write(tmp_path / "game.etl")

    assert symd.json(trace)["findings"] == []
    assert "Findings" not in symd.run("translate", trace).stdout


def test_what_is_missing_comes_with_the_options_that_record_it(symd, game, tmp_path):
    game.main.sample(game.exe + 0x1010)
    trace = game.trace.write(tmp_path / "game.etl")

    coverage = symd.json(trace)["coverage"]
    missing = symd.run("translate", trace).stdout.partition("Not recorded")[2]

    assert [kind for kind, facts in coverage.items() if facts["recorded"]] == ["samples"]
    assert "events" not in coverage["disk_io"]
    assert "wpr -start DiskIO" in coverage["disk_io"]["record_with"]
    assert "CSWITCH" in missing
    assert "CPU samples" not in missing
