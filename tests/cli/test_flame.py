"""skid flame: the page in headless Chromium, the SVG, and recording a command."""
import random
import os
import re
import xml.etree.ElementTree as ElementTree

import pytest

import stacks
from harness import skid, skid_without_root

ROW = 19
SVG = "{http://www.w3.org/2000/svg}"
LEFT, UP, RIGHT, DOWN, ENTER, BACKSPACE, ESCAPE, SHIFT, END = "\ue012\ue013\ue014\ue015\ue007\ue003\ue00c\ue008\ue010"
in_browser = pytest.mark.release_only


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get(path.as_uri())

    def run(self, script):
        return self.driver.execute_script(script)

    def text(self, name):
        return self.run(f"return document.getElementById('{name}').textContent")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def press(self, keys):
        self.actions().send_keys(keys).perform()
        return self.text("status")

    def point(self, actions, name, share, y):
        box = self.find(f"#{name}").rect
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + share * box["width"], box["y"] + y)
        return actions

    def click(self, share, depth):
        self.point(self.actions(), "graph", share, (depth + 0.5) * ROW).click().perform()
        return self.text("status")

    def drag(self, start, end):
        self.point(self.point(self.actions(), "timeline", start, 20).click_and_hold(), "timeline", end, 20) \
            .release().perform()

    def colour(self, share, depth):
        return self.run(f"""const canvas = document.getElementById('graph');
                            const copy = document.createElement('canvas').getContext('2d');
                            copy.drawImage(canvas, -Math.round({share} * canvas.width), -{depth * ROW + 3});
                            return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3)""")

    def rows(self):
        self.find("#show-table").click()
        cells = self.run("return [...document.querySelectorAll('#rows tr')].map(row => [...row.cells]"
                         ".map(cell => cell.textContent))")
        return {row[-2]: row[:-2] for row in cells}


@pytest.fixture
def page_of(chromium, tmp_path):
    def load(*command):
        skid(*command, "-o", tmp_path / "page.html")
        return Page(chromium, tmp_path / "page.html")
    chromium.get_log("browser")
    yield load
    assert not chromium.get_log("browser")


@in_browser
def test_clicking_zooms_and_searching_marks(page_of, tmp_path):
    page = page_of("flame", "-i", stacks.small(tmp_path / "a"))
    assert page.text("summary") == "1.00 s of cpu-clock  ·  1,000 samples"
    assert page.click(0.7, 3).startswith("render  ·  30.0%, 300 ms, 300 samples")
    assert page.click(0.9, 4).startswith("lex  ·  10.0%")  # Under render, which now has the whole width.
    page.find("#reset").click()
    assert page.click(0.95, 3).startswith("send  ·  10.0%")
    page.find("#reset").click()

    page.find("#search").send_keys("LEX")
    assert page.text("matches") == "50.0% in 1 function"
    assert page.colour(0.2, 4) == page.colour(0.85, 4) != page.colour(0.7, 4)
    page.press(ESCAPE + "//^(draw|render)$/")
    assert page.text("matches") == "30.0% in 2 functions"
    page.press(ESCAPE + "//(/")
    assert page.text("matches") == "no match"
    assert page.run("return performance.getEntriesByType('resource').length") == 0


@in_browser
def test_the_keyboard_reaches_every_view(page_of, tmp_path):
    page = page_of("flame", "-i", stacks.small(tmp_path / "a"))
    assert page.press(DOWN * 3).startswith("parse  ·  60.0%")
    assert page.press(RIGHT + ENTER + LEFT).startswith("render")  # Its sibling is out of sight.
    assert page.press(BACKSPACE).startswith("main")
    assert page.press(ESCAPE + "/lex" + ENTER).startswith("lex  ·  40.0%")
    assert page.press("n").startswith("lex  ·  10.0%")
    assert page.press(ESCAPE * 2 + "2" + DOWN).startswith("lex  ·  50.0%")
    assert page.press(DOWN + RIGHT).startswith("render  ·  10.0%")
    page.press("3" + DOWN + ENTER)
    assert page.text("matches") == "20.0% in 1 function"
    page.press(ESCAPE + "r" + RIGHT + END)
    assert page.text("summary").startswith("0.995 s to 1 s  ·  5.00 ms")
    page.press(ESCAPE + "t" + END)
    assert page.text("summary").startswith("100 ms")
    paper = "return getComputedStyle(document.body).backgroundColor"
    light = page.run(paper)
    page.press(ESCAPE + "d4")
    assert page.run(paper) != light and "1000 of cpu-clock" in page.find("#about").text


@in_browser
def test_the_table_follows_the_timeline_and_the_thread(page_of, tmp_path):
    page = page_of("flame", "-i", stacks.small(tmp_path / "a"))
    rows = page.rows()
    assert list(rows)[0] == "lex" and rows["draw"] == ["20.0%", "200 ms", "20.0%", "200 ms"]
    assert rows["main"] == ["0.0%", "0", "90.0%", "900 ms"]
    page.drag(0.503, 0.998)
    assert page.text("summary").startswith("0.5 s to 1 s  ·  500 ms")
    assert page.rows()["parse"] == ["20.0%", "100 ms", "20.0%", "100 ms"]
    page.find("#threads").send_keys("helper")
    assert set(page.rows()) == {"serve", "send"}


@in_browser
def test_a_long_trunk_is_skipped_and_searching_does_not_scroll(page_of, tmp_path):
    trunk, branch = (";".join(f"{name}{depth}" for depth in range(60)) for name in ("outer", "inner"))
    page = page_of("flame", "-i", stacks.write_stacks(tmp_path / "a", stacks.in_turn((f"{trunk};a;{branch}", 6),
                                                                                     (f"{trunk};b", 4))))
    assert page.text("status").startswith("outer59") and page.press(DOWN).startswith("a  ·  60.0%")
    scroller = "document.getElementById('scroller').scrollTop"
    page.run(f"{scroller} = 1500")
    page.press("/inner")
    assert page.run(f"return {scroller}") == 1500


@in_browser
def test_hostile_names_stay_text(page_of, tmp_path):
    page = page_of("flame", "-i", stacks.hostile(tmp_path / "a"))
    shown = {page.press(DOWN * 3 if not step else RIGHT).split("  ·  ")[0] for step in range(len(stacks.HOSTILE))}
    shown.add(page.press(LEFT * len(stacks.HOSTILE)).split("  ·  ")[0])
    page.click(0.1, 3)
    assert shown == set(page.rows()) - {"main"} == set(stacks.HOSTILE.values())
    assert page.driver.title == "<i>'\"\\x0a\\xfe · skid" and "</title><b>" in page.text("summary")
    assert page.run("return document.querySelectorAll('img, b, h1 *').length + document.scripts.length") == 3


@in_browser
def test_waits_are_told_apart_and_spread_over_time(page_of, tmp_path):
    page = page_of("flame", "-i", stacks.waiting(tmp_path / "a"))
    running, blocked, waiting = (page.colour(share, 3) for share in (0.09, 0.4, 0.9))
    assert blocked[2] > blocked[0] + 50 and waiting[0] > waiting[1] and running not in (blocked, waiting)
    assert "10.0% running, 60.0% blocked, 30.0% waiting to run" in page.click(0.5, 2)
    page.drag(0.5, 0.798)
    rows = page.rows()
    assert (rows["wait_db"][4], rows["yield"][5]) == ("200 ms", "105 ms") and "compute" not in rows


@in_browser
def test_a_page_that_merges_says_so_and_keeps_totals(page_of, tmp_path):
    samples = stacks.random_samples(random.Random(1), 12000, 150, 120, threads=600)
    recording = stacks.write_stacks(tmp_path / "a", samples, commands=[b"c%d" % (n % 3) for n in range(600)])
    page = page_of("flame", "-i", recording)
    assert "are [merged]" in page.text("warning") and page.text("threads").startswith("All 600 threads")
    exact = page.run("const { labels, columns } = listCosts(new Weights({ lanes: about.lanes.map(() => true) }));"
                     "return labels.map(id => [labelName(id), columns[0].value(id), columns[2].value(id)])")
    own, total = stacks.own_and_total(samples)
    assert {name: pair for name, *pair in exact if name != "[merged]"} == \
        {name: [own[name], total[name]] for name in total}
    page.drag(0.2, 0.6)
    assert page.rows()["f0"][2].startswith("≥")


@in_browser
def test_the_differential_graph(page_of, tmp_path):
    old = stacks.write_stacks(tmp_path / "a", stacks.in_turn(("main;a", 900), ("main;b", 500), ("main;c", 300),
                                                             ("main;gone", 300)))
    new = stacks.write_stacks(tmp_path / "b", stacks.in_turn(("main;a", 300), ("main;b", 510), ("main;c", 600)))
    page = page_of("diff", old, new)
    less, noise, more = (page.colour(share, 2) for share in (0.15, 0.4, 0.9))
    assert less[2] > less[0] + 50 and more[0] > more[2] + 50 and max(noise) - min(noise) < 10
    assert page.click(0.4, 2).startswith("b  ·  500 ms → 510 ms  ·  +2.0%, within noise")
    page.find("#reset").click()
    page.find("#threads").send_keys("Widths of the old")
    assert page.click(0.95, 2).startswith("gone  ·  300 ms → 0  ·  gone")
    assert [(name, row[2]) for name, row in page.rows().items()][:4] == \
        [("a", "-66.7%"), ("c", "+100.0%"), ("gone", "gone"), ("b", "≈ +2.0%")]


@in_browser
def test_an_empty_recording_gives_a_page_that_says_so(page_of, tmp_path):
    page = page_of("flame", "-i", stacks.write_stacks(tmp_path / "a", []))
    page.press("2341" + DOWN + ENTER + "r" + RIGHT)
    assert "no samples" in page.text("warning")


def frames_of(picture):
    return [(group.find(SVG + "title").text, group.find(SVG + "rect").attrib)
            for group in ElementTree.parse(picture).iter(SVG + "g")]


def test_the_picture(tmp_path):
    skid("flame", "-i", stacks.small(tmp_path / "a"), "-o", "a.SVG", cwd=tmp_path)
    frames = frames_of(tmp_path / "a.SVG")
    shares = [(title.split()[0], round(100 * float(box["width"]) / float(frames[0][1]["width"])))
              for title, box in frames]
    assert shares == [("all", 100), ("app", 90), ("main", 90), ("parse", 60), ("lex", 40), ("render", 30), ("draw", 20),
                      ("draw", 20), ("lex", 10), ("helper", 10), ("serve", 10), ("send", 10)]
    assert "<script" not in (tmp_path / "a.SVG").read_text()

    skid("flame", "-i", stacks.hostile(tmp_path / "a"), "--svg", cwd=tmp_path)
    titles = "\n".join(title for title, _ in frames_of(tmp_path / "flame.svg"))
    assert all(name in titles for name in stacks.HOSTILE.values())

    skid("flame", "-i", stacks.waiting(tmp_path / "a"), "--svg", cwd=tmp_path)
    frames = frames_of(tmp_path / "flame.svg")
    fills = {title.split()[0]: box["fill"] for title, box in frames}
    assert fills["wait_db"] == fills["[blocked]"] != fills["yield"] != fills["compute"]
    assert "10.0% running, 60.0% blocked, 30.0% waiting to run" in frames[0][0]


def test_one_deep_stack_does_not_make_the_picture_tall(tmp_path):
    for count, rows in (1, 40), (10, 502):
        samples = stacks.in_turn(("main;work", 1000), (";".join(["deep"] * 500), count))
        result = skid("flame", "-i", stacks.write_stacks(tmp_path / "a", samples), "--svg", cwd=tmp_path)
        assert len({box["y"] for _, box in frames_of(tmp_path / "flame.svg")}) == rows
        for text in result.stderr, (tmp_path / "flame.svg").read_text():
            assert ("ends at depth 40" in text) == (rows == 40)


@pytest.mark.threads
def test_the_page_is_the_same_for_any_number_of_threads(tmp_path):
    recording = stacks.write_stacks(tmp_path / "a", stacks.random_samples(random.Random(2), 8000, 9, 6))
    assert skid("flame", "-i", recording, "-o", "-", "-j1").stdout == skid("flame", "-i", recording, "-o-",
                                                                           "-j4").stdout


@pytest.mark.release_only
def test_long_names_cannot_make_the_page_large(tmp_path):
    samples = [([f"{number}{'<' * 200}"], number + 1, 1) for number in range(6000)]
    result = skid("flame", "-i", stacks.write_stacks(tmp_path / "a", samples), "-o", "-")
    assert len(result.stdout) < 2e6 and "lightest functions are [others]" in result.stderr


def test_a_command_is_recorded_and_drawn_without_root(public_path, program):
    (public_path / "tmp").mkdir(mode=0o777)
    (public_path / "tmp").chmod(0o777)
    skid_without_root("flame", "--svg", "-F", 2000, "sh", "-c", f"{program('stages.c')} 2 1; exit 7", status=7,
                      cwd=public_path, env={"TMPDIR": str(public_path / "tmp")})
    shares = {title.split()[0]: float(re.search(r"\(([\d.]+)%", title)[1])
              for title, _ in frames_of(public_path / "flame.svg")}
    assert shares["parse"] > shares["render"] > 15 and not list((public_path / "tmp").iterdir())


def test_a_commands_graph_can_be_of_one_cpu(tmp_path, program):
    cpu = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", cpu, program("stages.c"), 2, 1]
    for chosen in cpu, cpu + 1:
        skid("flame", "--svg", "-C", chosen, *command, cwd=tmp_path)
        assert ("parse" in (tmp_path / "flame.svg").read_text()) == (chosen == cpu)


def test_mistakes_cost_nothing(tmp_path):
    recording = stacks.small(tmp_path / "a")
    before = recording.read_bytes()
    assert "the recording itself" in skid("flame", "-i", recording, "-o", recording, status=1).stderr
    assert "cannot create" in skid("flame", "-o", "no/a.html", "touch", "ran", cwd=tmp_path, status=1).stderr
    assert "need a command" in skid("flame", "--wall", status=2).stderr
    assert "both" in skid("flame", "-i", recording, "true", status=2).stderr
    assert "skid flame -i" in skid("flame", "a", cwd=tmp_path, status=2).stderr
    assert skid("flame", "./absent", cwd=tmp_path, status=None, env={"TMPDIR": str(tmp_path)}).returncode
    assert recording.read_bytes() == before and [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_commands_options_stay_out_of_what_is_shared(tmp_path):
    spin = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"
    result = skid("flame", "--jit", "-F", 10**9, "--save", "perf.data", "sh", "-c", spin, "hunter2", cwd=tmp_path)
    assert "sampling at" in result.stderr and "lost 0" not in result.stderr
    shared = [skid("export", "-f", form, cwd=tmp_path).stdout for form in ("firefox", "speedscope")]
    assert all("sh ..." in text and "hunter2" not in text for text in [*shared, (tmp_path / "flame.html").read_text()])
