import pytest

from workbench.cli import main


@pytest.fixture
def run(capsys):
    """Runs a command, and gives its exit status, its output and its messages."""

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return ended.value.code, *capsys.readouterr()

    return run
