"""After any sequence of releases, the pages, `status` and `gate` agree with the pointer.

The oracle is `Model`, which is written from the manual and never reads the audit log.
"""

import html
import json
import random
import re
import shlex
from contextlib import suppress

import pytest

from askahead.errors import Refusal
from testkit.browsing import site_of
from testkit.releases import Releases

STEPS = 30
SAYS = {
    "live": " is live",
    "canary": " is in a canary",
    "pending": " passed the gate, ",
    "trial": " is a trial",
    "failed": " failed the gate",
    "rejected": " was rejected by ",
    "superseded": " was live, and was replaced by ",
    "rolled_back": " was live, and was rolled back to ",
    "withdrawn": " was withdrawn from its canary",
}


class Model:
    """Each method returns whether the step is allowed, and changes nothing if it is not."""

    def __init__(self, manual):
        self.manual, self.held, self.canary, self.stack = manual, False, None, []
        self.fates, self.successors = {}, {}
        self.failed, self.trials, self.barred, self.have_served = set(), set(), set(), set()

    @property
    def live(self):
        return self.stack[-1] if self.stack else None

    @property
    def states(self):
        return {each: self.state(each).replace("failed", "rejected") for each in self.fates}

    def state(self, version):
        return {self.canary: "canary", self.live: "live"}.get(version, self.fates[version])

    def is_cleared(self, version):
        return version not in self.failed | self.barred and self.state(version) != "withdrawn"

    def trained(self, version, passed, is_trial=False, needs_canary=False):
        self.fates[version] = "trial" if is_trial else "pending" if passed else "failed"
        self.failed |= set() if passed else {version}
        self.trials |= {version} if is_trial else set()
        if passed and not (is_trial or self.manual or self.held):
            if needs_canary and self.live:
                self.canary = self.canary or version
            else:
                self.promote(version)

    def promote(self, version, override=False):
        if version != self.live:
            if version in self.failed | self.barred and not override:
                return False
            self._replace("superseded", version)
            self.stack.append(version)
        self.held = False
        return True

    def rollback(self):
        bad = self.live
        if not (others := [each for each in self.stack if each != bad]):
            return False
        self._replace("rolled_back", others[-1])
        self.stack = others
        self.barred |= {bad}
        self.held = True
        return True

    def reject(self, version):
        if version in self.have_served or self.state(version) == "failed":
            return False
        self.fates[version] = "rejected"
        self.barred.add(version)
        self.canary = None if self.canary == version else self.canary
        return True

    def start_canary(self, version, override):
        if version in self.failed or self.live in (None, version):
            return False
        if self.canary:
            return self.canary == version
        if version in self.barred and not override:
            return False
        self.canary = version
        return True

    def stop_canary(self):
        if not self.canary:
            return False
        self.fates[self.canary], self.canary = "withdrawn", None
        return True

    def win_canary(self):
        waits = self.manual or self.held or self.canary in self.trials | self.barred
        return bool(self.canary and not waits and self.promote(self.canary))

    def _replace(self, fate, successor):
        if self.live:
            self.fates[self.live], self.successors[self.live] = fate, successor
        self.canary = None
        self.barred.discard(successor)
        self.have_served.add(successor)


def take_step(draw, shop, model):
    """Do the same to the store and to the model. Returns the version that it was about."""
    kinds = {"night": 4, "trial": 2, "reject": 2, "rollback": 2, "canary": 4}
    kinds |= {"promote": 3 if model.live else 12, "end": 10 if model.canary else 0.5}
    (kind,) = draw.choices([*kinds], [*kinds.values()]) if model.fates else ["night"]
    passed, override = draw.random() < 0.8, draw.random() < 0.3
    if kind in ("night", "trial"):
        clicks = draw.random() < 0.3
        version = shop.night(passed, clicks) if kind == "night" else shop.trial(passed)
        model.trained(version, passed, kind == "trial", clicks)
        return version
    version = draw.choice([*[*model.fates][-5:], *model.stack[-2:]])
    why = ["--reason", "Because.", *["--override"] * override]

    def succeeds(*command):
        with suppress(Refusal):
            return shop.do(*command).exit_code == 0
        return False

    if kind == "promote":
        assert succeeds("promote", version, *why) == model.promote(version, override)
    elif kind == "reject":
        assert succeeds("reject", version, *why[:2]) == model.reject(version)
    elif kind == "canary":
        assert succeeds("canary start", version, *why) == model.start_canary(version, override)
    elif kind == "rollback":
        version = model.live or version
        assert succeeds("rollback", *why[:2]) == model.rollback()
    else:
        version = model.canary or version
        if override:
            assert succeeds("canary stop") == model.stop_canary()
        elif passed:
            assert bool(shop.end_canary("promote")) == model.win_canary()
        else:
            assert bool(shop.end_canary("withdraw")) == model.stop_canary()
    return version


def assert_tells(text, model, version):
    state = model.state(version)
    successor = model.successors[version] if state in ("superseded", "rolled_back") else ""
    assert version + SAYS[state] + successor in text


def assert_commands_work(text, model):
    """A command that is offered must be one that is accepted, and that does something."""
    for command in re.findall(r"askahead promote \S+ \d{4}-\d\d-\d\d-\w+", text):
        version = shlex.split(command)[-1]
        assert model.held if version == model.live else model.is_cleared(version)
        assert model.state(version) in ("live", "canary", "pending", "trial")


def check_commands(shop, model, version):
    pointer, status = shop.store.pointer(), json.loads(shop.do("status", "--json").stdout)
    expected = (model.live, model.canary, model.held)
    assert (pointer.version, pointer.in_canary, pointer.is_held) == expected
    in_canary = status["canary"] and status["canary"]["version"]
    assert (status["live_version"], in_canary, bool(status["hold"])) == expected

    states = model.states
    listed = json.loads(shop.do("versions", "--json").stdout)
    assert {each["version"]: each["state"] for each in listed} == states
    for each in listed:
        assert_tells(each["explanation"], model, each["version"])
    for run in status["runs"]:
        assert run["candidate_state"] == states[run["candidate_version"]]

    text, gate = shop.do("status").stdout, shop.do("gate", version)
    assert text.startswith("Releases are on hold") == model.held
    assert f"shop: {model.live or 'no model'} is live" in text
    assert gate.exit_code == (not model.is_cleared(version))
    assert ("on hold" in gate.stdout) == model.held
    assert_tells(gate.stdout, model, version)
    assert_commands_work(text + gate.stdout, model)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))


def check_pages(shop, model):
    """Check every page as the last step left it, the earlier nights' pages too."""
    site = site_of(shop)
    pages = {path.relative_to(site).as_posix(): path.read_text() for path in site.rglob("*.html")}
    told = {}
    for name, page in pages.items():
        for live in re.findall(r'id="live">(.*?)</(?:dd|span)>', page):
            assert text_of(live) == (model.live or "no model"), name
        for version, sentence in re.findall(r'id="standing" data-version="(.*?)".*?>(.*?)<', page):
            assert_tells(sentence, model, version)
            told[name] = version
        assert_commands_work(text_of(page), model)
        if 'id="hold"' in page:
            assert model.held, name
            assert page.index('id="hold"') < page.index("<h1"), name

    last = [version for version in model.fates if version not in model.trials][-1]
    for name in ("index.html", "release.html"):
        assert ('id="hold"' in pages[name], 'id="live"' in pages[name]) == (model.held, True)
        assert told[name] == last
    assert ("<h1>Went well" in pages["index.html"]) <= (last == model.live)
    assert ("<h1>Yes" in pages["release.html"]) <= model.is_cleared(last)
    rows = re.findall(r'<tr data-version="(.*?)" data-role="(.*?)"', pages["release.html"])
    assert dict(rows) == model.states
    for version in model.fates:
        run_id = shop.store.manifest(version).run_id
        assert told[f"versions/{version}.html"] == told[f"{run_id}/report.html"] == version


@pytest.mark.parametrize(
    "seed", [18, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 11, 20, 22))]
)
def test_every_view_agrees_with_the_pointer_after_every_step(tmp_path, seed):
    draw, approval = random.Random(seed), "manual" if seed % 3 == 2 else "automatic"
    shop = Releases(tmp_path, release={"approval": approval}, retention={"versions": STEPS})
    model, met = Model(manual=approval == "manual"), set()
    for _ in range(STEPS):
        version = take_step(draw, shop, model)
        check_commands(shop, model, version)
        check_pages(shop, model)
        met.update(map(model.state, model.fates))
    assert met == {*SAYS}  # each seed was chosen to reach every state
