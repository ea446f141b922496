"""Gitea, with one repository: 60 commits, 30 issues and a wiki."""

import base64
import json
import os
import secrets
import urllib.request

from benchmarks.corpus import repository
from benchmarks.corpus.site import MARKDOWN, Fault, Site, date_of, query, run
from tests.support.products import Prose

_SETTINGS = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {origin}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[repository]
DEFAULT_BRANCH = master
[log]
LEVEL = Warn
"""
_REPO = "/ann/loom"
_NOBODY = 65534
_README_LINK = "See [the guide](docs/planted-guide.md)."
# Gitea gives the heading "Steps" the id `user-content-steps`, and a script makes `#steps` work.
_ISSUE_LINKS = """
Follow [the steps]({wiki}#steps), and then [the checklist]({wiki}#planted-anchor).
It is [in the standard](htps://example.com/planted-scheme) too.
"""
_WIKI_HOME = "## Steps\n\nBegin with [[Planted wiki page]]."


class Gitea(Site):
    """The real pages are the home page, the repository, its lists of issues and of commits, each
    commit, issue and wiki page, and each file and folder as it is now.
    """

    name = "gitea"
    port = 18002
    budget = 900
    conda = ("gitea=1.25",)
    debian = {"git": "/usr/bin/git"}
    faults = (
        *Site.faults,
        Fault("a dead wiki link", "Planted"),
        Fault("a dead relative link in the README", "planted-guide"),
        Fault("a dead anchor", "planted-anchor", ("fragment",)),
        Fault("a link to htps://", "planted-scheme", ("bad_scheme",)),
    )
    optional = (
        r"/(ann|explore/\w+|user/\w+|api/swagger)",
        _REPO + r"/(pulls|actions|packages|projects|releases|tags|branches|labels|milestones)",
        _REPO + r"/(activity(/[a-z-]+)?|graph|watchers|stars|forks|wiki/?\?action=_pages)",
        _REPO + r"/commits/branch/master\?page=\d+",
        _REPO + r"/issues\?page=\d+",
    )

    def build(self):
        prose = Prose("gitea")
        work = self.folder / "repository"
        repository.create(work, "\n\n".join(["# Loom", *prose.paragraphs(), _README_LINK]))
        settings = _SETTINGS.format(folder=self.folder, port=self.program_port, origin=self.origin)
        (self.folder / "app.ini").write_text(settings)
        if os.geteuid() == 0:
            run("chown", _NOBODY, self.folder, self.folder / "app.ini")
        self._password = secrets.token_hex(16)
        account = ["--username=ann", f"--password={self._password}", "--email=ann@example.invalid"]
        run(*self._gitea("migrate"), cwd=self.folder)
        run(*self._gitea("admin", "user", "create", *account), cwd=self.folder)
        with self.serve():
            self._post("/user/repos", name="loom", description=prose.sentence())
            remote = f"http://ann:{self._password}@127.0.0.1:{self.program_port}{_REPO}.git"
            repository.git(work, "push", remote, "master", env={"no_proxy": "127.0.0.1"})
            self._add_issues_and_wiki(prose)
        start = int(date_of(0).timestamp())
        dates = f"created_unix = {start} + id * 400000, updated_unix = {start} + id * 400000"
        for table in ("issue", "comment"):
            query(self.folder / "gitea.db", f"UPDATE {table} SET {dates}")

    def serve(self):
        return self.daemon(*self._gitea("web"))

    def real_pages(self):
        work = self.folder / "repository"
        commits = repository.commits(work)
        revisions = ("branch/master", f"commit/{commits[0]}")
        pages = [
            ("/",),
            (_REPO, *(f"{_REPO}/src/{at}{end}" for at in revisions for end in ("", "/"))),
            (f"{_REPO}/issues",),
            tuple(f"{_REPO}/commits/{at}" for at in revisions),
        ]
        pages += [(f"{_REPO}/commit/{sha}", f"{_REPO}/commit/{sha[:10]}") for sha in commits]
        for path in repository.files(work) + repository.folders(work):
            pages.append(tuple(f"{_REPO}/src/{at}/{path}" for at in revisions))
        for number in query(self.folder / "gitea.db", 'SELECT "index" FROM issue'):
            pages.append((f"{_REPO}/issues/{number}",))
        wiki = self.folder / f"data/gitea-repositories{_REPO}.wiki.git"
        for file in repository.files(wiki):
            urls = [f"{_REPO}/wiki/{file.removesuffix('.md')}"]
            if file == "Home.md":
                urls += [f"{_REPO}/wiki", f"{_REPO}/wiki/"]
            pages.append(tuple(urls))
        return pages

    def _add_issues_and_wiki(self, prose):
        api = f"/repos{_REPO}"
        planted = self.planted((4, 23, "wiki 5"), MARKDOWN)
        planted[11] = _ISSUE_LINKS.format(wiki=f"{self.origin}{_REPO}/wiki/Home")
        planted["wiki 0"] = _WIKI_HOME
        labels = [
            self._post(f"{api}/labels", name=name, color="#336699")["id"]
            for name in ("bug", "feature", "question")
        ]
        for n in range(1, 31):
            body = "\n\n".join([*prose.paragraphs(2), planted.get(n, "")])
            label = prose.random.choice(labels)
            issue = {"title": prose.title(), "body": body, "labels": [label], "closed": n % 6 == 0}
            self._post(f"{api}/issues", **issue)
            if n % 3 == 0:
                self._post(f"{api}/issues/{n}/comments", body=prose.paragraph())
        for n in range(10):
            text = "\n\n".join([*prose.paragraphs(), planted.get(f"wiki {n}", "")])
            content = base64.b64encode(text.encode()).decode()
            title = prose.title() if n else "Home"
            self._post(f"{api}/wiki/new", title=title, content_base64=content)

    def _gitea(self, *arguments):
        command = ["env", f"HOME={self.folder}", self.bin / "gitea", "-c", self.folder / "app.ini"]
        if os.geteuid() == 0:  # Gitea refuses to run as root.
            as_nobody = ["setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
            command = [*as_nobody, "env", "USER=nobody", *command]
        return [*command, *arguments]

    def _post(self, path, **fields):
        credentials = base64.b64encode(f"ann:{self._password}".encode()).decode()
        headers = {"Authorization": f"Basic {credentials}", "Content-Type": "application/json"}
        url = f"http://127.0.0.1:{self.program_port}/api/v1{path}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, json.dumps(fields).encode(), headers)) as got:
            return json.load(got)
