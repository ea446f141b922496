"""Wagtail as `wagtail start` makes it, with a dozen pages of rich text."""

import json

from benchmarks.corpus.site import Fault, Site, run
from tests.support.products import Prose

_SETTINGS = """
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
"""
_MODELS = """
from wagtail.fields import RichTextField
from wagtail.models import Page

class HomePage(Page):
    pass

class Article(Page):
    body = RichTextField()
    content_panels = Page.content_panels + ["body"]
"""
_TEMPLATE = """{% extends "base.html" %}
{% load wagtailcore_tags %}
{% block content %}
<nav><a href="/">Home</a></nav>
<main>
  <h1>{{ page.title }}</h1>
  {{ page.body|richtext }}
  <ul>
  {% for child in page.get_children.live %}
    <li><a href="{% pageurl child %}">{{ child.title }}</a></li>
  {% endfor %}
  </ul>
</main>
{% endblock %}
"""
_FILL = """
import io, json, sys, django
django.setup()
from django.core.files.base import ContentFile
from PIL import Image as Picture
from wagtail.documents.models import Document
from wagtail.images.models import Image
from wagtail.models import Site
from home.models import Article

content = json.load(sys.stdin)
site = Site.objects.get()
site.hostname, site.port, site.site_name = "127.0.0.1", content["port"], "Loom"
site.save()

def add_page(title, body, slug=""):
    return site.root_page.add_child(instance=Article(title=title, slug=slug, body=body))

def add_image(name):
    png = io.BytesIO()
    Picture.new("RGB", (320, 200), "teal").save(png, "PNG")
    return Image.objects.create(title=name, file=ContentFile(png.getvalue(), f"{name}.png"))

def add_document(name):
    return Document.objects.create(title=name, file=ContentFile(b"Prices", f"{name}.txt"))

targets = {
    "page": add_page("About us", "<p>We weave.</p>"),
    "image": add_image("loom"),
    "document": add_document("prices"),
    "old_page": add_page("Offers", "<p>They have ended.</p>"),
    "old_image": add_image("shop"),
    "old_document": add_document("catalogue"),
    "draft": add_page("Jobs", "<p>We have none.</p>", "planted-unpublished"),
}
for title, body, slug in content["articles"]:
    add_page(title, body.format(**targets), slug)
for name in ("old_page", "old_image", "old_document"):
    targets[name].delete()
targets["draft"].unpublish()
"""
_SOUND = (
    '<p><a linktype="page" id="{page.id}">About us</a> and '
    '<a linktype="document" id="{document.id}">our prices</a></p>'
    '<embed embedtype="image" id="{image.id}" format="left" alt="A loom"/>'
)
# The rich text of each faulty article, by its slug. A link to something deleted has no URL left,
# so the article's own URL is what identifies the fault.
_FAULTY = {
    "with-deleted-page": '<p><a linktype="page" id="{old_page.id}">Our offers</a></p>',
    "with-deleted-document": '<p><a linktype="document" id="{old_document.id}">Catalogue</a></p>',
    "with-deleted-image": '<embed embedtype="image" id="{old_image.id}" format="left" alt="Shop"/>',
    "with-unpublished-page": '<p><a linktype="page" id="{draft.id}">Work with us</a></p>',
    "with-dead-link": '<p><a href="{page.full_url}planted-dead-link/">Our history</a></p>',
    "with-empty-mailto": '<p><a href="mailto:">Write to us</a></p>',
}


class Wagtail(Site):
    name = "wagtail"
    port = 18041
    pypi = ("wagtail==7.0.*",)
    faults = (
        Fault("a link to a deleted page", "with-deleted-page", ("empty_link",)),
        Fault("a link to a deleted document", "with-deleted-document", ("empty_link",)),
        Fault("a deleted image", "with-deleted-image", ("empty_link",)),
        Fault("a link to an unpublished page", "planted-unpublished"),
        Fault("a dead absolute link", "planted-dead-link"),
        Fault("an empty mailto", "with-empty-mailto", ("empty_link",)),
    )

    def build(self):
        run(self.bin / "wagtail", "start", "loom", self.folder)
        self.write(
            {
                "loom/settings/local.py": _SETTINGS,
                "home/models.py": _MODELS,
                "home/templates/home/home_page.html": _TEMPLATE,
                "home/templates/home/article.html": _TEMPLATE,
                "fill.py": _FILL,
            }
        )
        prose = Prose("wagtail")
        articles = []
        for slug in (*_FAULTY, "", "", "", ""):  # Wagtail makes an empty slug from the title.
            text = "".join(f"<p>{paragraph}</p>" for paragraph in prose.paragraphs())
            articles.append((prose.title(), text + _SOUND + _FAULTY.get(slug, ""), slug))
        content = json.dumps({"port": self.port, "articles": articles})
        here = {"cwd": self.folder, "env": {"DJANGO_SETTINGS_MODULE": "loom.settings.dev"}}
        run(self.bin / "python", "manage.py", "makemigrations", "home", **here)
        run(self.bin / "python", "manage.py", "migrate", **here)
        run(self.bin / "python", "fill.py", stdin=content, **here)

    def serve(self):
        address = f"127.0.0.1:{self.program_port}"
        return self.daemon(self.bin / "python", "manage.py", "runserver", "--noreload", address)
