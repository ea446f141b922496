from tests.support.server import links


def page(name, *hrefs, head="", body="", title=True, description=True):
    """A page with nothing wrong, unless it is asked for."""
    title, description = (name if part is True else part for part in (title, description))
    head += f"<title>{title}</title>" if title else ""
    head += f'<meta name=description content="{description}">' if description else ""
    return f"<!doctype html><head>{head}</head><body><h1>{name}</h1>{links(*hrefs)}{body}"


def problems(cli, site, *words):
    return sorted(
        (row["kind"], row["url"].removeprefix(site.url), row["found_on"].removeprefix(site.url))
        for row in cli.export("problems", *words)
        if row["kind"] != "thin_page"  # Nearly every page of these tests is one.
    )


def urlset(*urls, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc> {url} </loc></{entry}>" for url in urls)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return f'\n<?xml version="1.0"?><{root} xmlns="{namespace}">{entries}</{root}>'
