"""What every page of a site must be."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

MARKUP = "</script><img src=x onerror=alert(1)><b>{{7*7}}</b>![x](x.png)"


def site_of(shop):
    return Path(shop.store.storage.locate("reports"))


def crawl(page, home):
    """Opens each page that a link leads to, on a phone, and gives its text by its path."""
    texts, waiting, complaints = {}, [home], []
    page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    page.set_viewport_size({"width": 360, "height": 700})
    while waiting:
        if (path := waiting.pop()) in texts:
            continue
        page.goto(path.as_uri())
        if path.name == "evidently.html":
            page.wait_for_selector("text=Drift in column")
        else:
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            assert page.locator("b, script").count() == 0, path
            links = page.eval_on_selector_all("a", "links => links.map(link => link.href)")
            assert {urlsplit(link).scheme for link in links} <= {"file"}
            waiting += [Path(url2pathname(urlsplit(link).path)) for link in links]
        assert page.locator("img").count() == 0, path
        texts[path] = page.inner_text("body")
    assert complaints == []
    return texts
