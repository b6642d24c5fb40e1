import pytest

from dimred_flows.cli import main


@pytest.fixture
def dimred(scheduler_address, capsys, tmp_path, monkeypatch):
    """Run a command in this process and in tmp_path, on the test cluster, without Prefect."""
    monkeypatch.chdir(tmp_path)

    def dimred(command, *arguments, status=0):
        where = ["--scheduler", scheduler_address, "--no-tracking"]
        extra = [] if command in ("info", "methods") else where
        found = main([command, *map(str, arguments), *extra])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.out if status == 0 else printed.err

    return dimred
