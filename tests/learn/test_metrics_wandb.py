"""`plait wandb` with the real library, offline, and what that has recorded."""

import json
import math
import signal
import struct
import subprocess
import sys
import time

import pytest

from support.processes import run_program, run_ranks

COMMAND = [sys.executable, "-m", "plait", "wandb"]
BLOCK = 32768


@pytest.fixture
def offline(tmp_path):
    folders = {f"WANDB_{kind}DIR": str(tmp_path) for kind in ("", "CONFIG_", "CACHE_", "DATA_")}
    return {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", **folders}


def recorded(folder):
    """The records of a run by their kind. wandb stores them in LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    data, at, pieces, records = path.read_bytes(), 7, b"", {}
    while at < len(data):
        length, kind = struct.unpack_from("<HB", data, at + 4)
        pieces += data[at + 7 : at + 7 + length]
        at += 7 + length
        if -at % BLOCK < 7:
            at += -at % BLOCK
        if kind in (1, 4):
            record, pieces = Record.FromString(pieces), b""
            name = record.WhichOneof("record_type")
            records.setdefault(name, []).append(getattr(record, name))
    return records


def items(entries):
    pairs = ((e.key or ".".join(e.nested_key), json.loads(e.value_json)) for e in entries)
    return {key: value for key, value in pairs if not key.startswith("_")}


def test_it_follows_a_growing_log_until_it_is_stopped(tmp_path, offline):
    logs = tmp_path / "logs"
    options = "--wandb_project p --wandb_group g --wandb_entity e --run_tag t --timeout inf"

    def follow(_):
        command = [*COMMAND, *options.split(), "--polling_interval", "0.1", "--verbose"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:

            def write(text, then=None):
                with (logs / "plait.log").open("a") as log:
                    log.write(text)
                assert then is None or any(then in line for line in process.stdout)

            time.sleep(0.3)
            logs.mkdir()
            write("PLAIT::WANDB: model: net, step: 200, loss: 0.5\n", then="'net loss'")
            (logs / "config_broken.yaml").write_text("a: [")
            (logs / "config_x.yaml").write_text('optimizer: {rate:\t1e-3}\nidentifier: "agent"\n')
            write("PLAIT::WANDB: model: net, step: 100, loss: 1.25", then="'agent'")
            write("e-07\r\nPLAIT::WANDB: model: a%2C*b, step: 1, x: nan\n")
            write("PLAIT::WANDB: model: net, step: 3, loss step: 4\n")
            process.send_signal(signal.SIGTERM)
            return process.stdout.read(), process.wait()

    ((output, status),) = run_ranks(1, follow, env=offline | {"PLAIT_LOGDIR": str(logs)})
    assert status == 0
    assert output.endswith("Finished after an interruption. Values logged: 4\n")
    records = recorded(tmp_path)
    (run,) = records["run"]
    assert (run.project, run.run_group, run.entity, run.display_name) == ("p", "g", "e", "t")
    first, resumed, odd, clashing = (items(row.item) for row in records["history"])
    assert first == {"net loss": 0.5, "net loss step": 200}
    assert resumed == {"net loss": 1.25e-7, "net loss step": 100}
    assert math.isnan(odd["a,*b x"])
    assert clashing == {"net loss step'": 4, "net loss step' step": 3}
    assert {m.name: m.step_metric for m in records["metric"]}["net loss"] == "net loss step"
    assert {"agent": {"optimizer": {"rate": 1e-3}}} in [items(c.update) for c in records["config"]]
    assert records["exit"][0].exit_code == 0


def test_silence_ends_the_run(tmp_path, offline):
    log, folder = tmp_path / "renamed.txt", tmp_path / "elsewhere"
    command = [*COMMAND, log, "--timeout", "0.2", "--wandb_dir", folder]
    missing = run_program(command, env=offline, check=False)
    assert missing.returncode == 1
    assert f"there is no log at {log}" in missing.stderr

    lines = (f"TORCHFORT::WANDB: model: n, step: {i}, x: {i / 7}\n" for i in range(500))
    log.write_text("".join(lines))
    assert "0.2 s of silence" in run_program(command, env=offline).stdout
    rows = [items(row.item) for row in recorded(folder)["history"]]
    assert rows == [{"n x": i / 7, "n x step": i} for i in range(500)]
