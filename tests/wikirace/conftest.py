import json

import pytest


@pytest.fixture
def race(cli, tmp_path):
    """Run a race. The result has its rows in `paths`."""

    def run(start, end, *words, expect=0, env=None, **arguments):
        output = tmp_path / "paths.jsonl"
        output.unlink(missing_ok=True)
        pairs = [
            f"{name}={value}" for name, value in {"start": start, "end": end, **arguments}.items()
        ]
        options = [word for pair in pairs for word in ("-a", pair)]
        result = cli("crawl", "wikirace", *options, "-O", output, *words, env=env)
        assert result.status == expect, result.err
        lines = output.read_text(encoding="utf-8").splitlines() if output.exists() else []
        result.paths = [json.loads(line) for line in lines]
        return result

    return run
