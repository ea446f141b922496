"""What the Django sites share: a project with SQLite, filled by a script that reads JSON."""

import json
import secrets

from benchmarks.corpus.site import Site, query, run

_SETTINGS = """
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "urls"
STATIC_URL = "/static/"
TIME_ZONE = "UTC"
USE_TZ = True
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.db"}}
INSTALLED_APPS = [
    f"django.contrib.{name}"
    for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
TEMPLATES = [{
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "APP_DIRS": True,
    "OPTIONS": {"context_processors": PROCESSORS},
}]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "ERROR"},
}
"""
_PREAMBLE = "import json, sys, django\ndjango.setup()\ncontent = json.load(sys.stdin)\n"
_ENVIRONMENT = {"DJANGO_SETTINGS_MODULE": "settings"}


class DjangoSite(Site):
    settings: str  # Python that follows the common settings.
    files: dict  # The project's other files. `fill.py` is run once, and is given `content`.

    def content(self):
        raise NotImplementedError

    def build(self):
        settings = f"SECRET_KEY = {secrets.token_hex(32)!r}{_SETTINGS}{self.settings}"
        files = self.files | {"settings.py": settings, "fill.py": _PREAMBLE + self.files["fill.py"]}
        self.write(files)
        here = {"cwd": self.folder, "env": _ENVIRONMENT}
        run(self.bin / "python", "-m", "django", "migrate", "--run-syncdb", **here)
        run(self.bin / "python", "fill.py", stdin=json.dumps(self.content(), default=str), **here)

    def serve(self):
        command = [self.bin / "python", "-m", "django", "runserver", "--noreload", "--insecure"]
        return self.daemon(*command, f"127.0.0.1:{self.program_port}", env=_ENVIRONMENT)

    def select(self, sql):
        return query(self.folder / "site.db", sql)
