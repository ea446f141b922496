from tests.support.cli import read_csv


def article(name):
    """A link that is too long to be a short one, so that nothing asks for it."""
    return f"http://127.0.0.1:9/articles/{name}"


def posts(numbers):
    return [(f"user{number % 7}", article(number)) for number in numbers]


def command(network, *words, **arguments):
    given = {"topic": "Python", "source": network.name, "api": network.url, "max_posts": 500}
    pairs = [f"{name}={value}" for name, value in (given | arguments).items() if value]
    return ["crawl", "shares", *(word for pair in pairs for word in ("-a", pair)), *words]


def collect(cli, network, *words, expect=0, env=None, **arguments):
    """Crawl into out.csv, whose rows are the result's."""
    line = command(network, "-O", "out.csv", *words, **arguments)
    result = cli(*line, env=network.env | (env or {}))
    assert result.status == expect, result.err
    result.rows = read_csv(cli.folder / "out.csv") if (cli.folder / "out.csv").exists() else []
    return result


def links(rows):
    return sorted(row["link"] for row in rows)


def articles(numbers):
    return sorted(map(article, numbers))
