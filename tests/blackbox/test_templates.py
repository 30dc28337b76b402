"""Hostile values never change the structure of a view, as Python's HTML parser sees it."""
import json
import os
import random
import re
import subprocess
import unittest
from html.parser import HTMLParser

ELEMENTS = ["p", "a", "img", "input", "form", "svg", "script", "style", "title", "textarea", "link"]
NAMES = ["title", "class", "href", "src", "action", "style", "onclick", "data-x", "HREF"]
IN_VALUES = ["{{a}}", "{{b}}", "{{a}}", "/", "x", " ", ":", "?q=", "java", "width:", ";", "&amp;",
             "https://h/", ">", "{{>value}}"]
IN_TEXT = ["{{a}}", "{{b}}", "{{>value}}", "text", " ", "\n", "'", '"', "&amp; "]
STRAY = ["<", ">", '"', "'", "=", "<!-- ", " -->", "<b ", "{{a}}"]
HOSTILE = ["<script>x</script>", '"><b x="', "'><b x='", '" onclick="x', "' onclick='x", " y=z ",
           "javascript:x", "JaVa\tScRiPt:x", "\x01 javascript:x", "java", "script:x", ":x",
           "javascript", "data:text/html,x", "--><b>", "</title><b>", "</textarea><b>", "//evil/",
           "</script><b>", "1;position:fixed", "url(//evil)", "javascript&colon;x", "\\", "\0", ""]


class Generator:
    """Random views that are mostly well formed, so that many are accepted."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def repeat_part(self, part, maximum=3):
        return "".join(self.maybe_section(part) for _ in range(self.random.randint(0, maximum)))

    def maybe_section(self, part):
        roll = self.random.random()
        if roll < 0.02:
            return self.random.choice(STRAY)
        if roll < 0.2:
            name = self.random.choice(["yes", "no", "rows"])
            return "{{%s%s}}%s{{/%s}}" % (self.random.choice("#^"), name, self.repeat_part(part, 2),
                                          name)
        return part()

    def generate_attribute(self):
        quote = self.random.choice(['"'] * 6 + ["'"] * 3 + [""])
        value = self.repeat_part(lambda: self.random.choice(IN_VALUES), 4)
        return f" {self.random.choice(NAMES)}={quote}{value}{quote}"

    def generate_text(self):
        return self.random.choice(IN_TEXT)

    def generate_element(self):
        name = self.random.choice(ELEMENTS)
        inside = self.generate_element if self.random.random() < 0.2 else self.generate_text
        return (f"<{name}{self.repeat_part(self.generate_attribute, 2)}>"
                f"{self.repeat_part(inside, 2)}</{name}>")


def get_scheme(url):
    found = re.match(r"[\0- ]*([a-z][a-z0-9+.-]*):", re.sub("[\t\r\n]", "", url).lower())
    return found[1] if found else None


class DocumentStructure(HTMLParser):
    """All of a document that values must not affect, and the schemes of its URLs."""

    # Older versions of Python look for tags in the last two.
    CDATA_CONTENT_ELEMENTS = ("script", "style", "title", "textarea")

    def __init__(self, document):
        super().__init__()
        self.parts, self.schemes = [], set()
        self.feed(document)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.parts.append(tag)
        for name, value in attrs:
            value = value or ""
            self.parts.append((name, value if name.startswith("on") else None))
            if name == "style":
                self.parts.append(re.sub("[^:;()]", "", value))
            if name in ("href", "src", "action"):
                self.schemes.add(get_scheme(value))
                if tag in ("script", "link") and name != "action":
                    self.parts.append(re.match(r"\s*(\w+:)?(//[^/?#]*)?", value)[0])

    def handle_endtag(self, tag):
        self.parts.append("/" + tag)

    def handle_comment(self, data):
        self.parts.append(data)

    def handle_data(self, data):
        if self.cdata_elem in ("script", "style"):
            self.parts.append(data)


def render(cases):
    driver = os.path.join(os.environ["BUILD_DIR"], "tests", "template_driver")
    output = subprocess.run([driver], input=json.dumps(cases).encode(), stdout=subprocess.PIPE,
                            check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def build_case(source, a, b):
    return {"template": source, "partials": {"value": "{{b}}"},
            "data": {"a": a, "b": b, "yes": True, "rows": [1, 2]}}


class HostileValues(unittest.TestCase):
    def test_they_change_neither_structure_nor_code_nor_scheme(self):
        generator = Generator(2026)
        sources = [generator.maybe_section(generator.generate_element) for _ in range(4000)]
        sources = [source for source in sources if "{{a}}" in source or "{{b}}" in source]
        benign = render([build_case(source, "v", "v") for source in sources])
        accepted = {source: DocumentStructure(page)
                    for source, page in zip(sources, benign) if page}
        self.assertGreater(len(accepted), 500)

        cases = [build_case(source, *generator.random.choices(HOSTILE, k=2))
                 for source in accepted for _ in range(6)]
        for hostile, page in zip(cases, render(cases), strict=True):
            expected, got = accepted[hostile["template"]], DocumentStructure(page)
            self.assertEqual(got.parts, expected.parts, (hostile, page))
            self.assertLessEqual(got.schemes - {None, "https"}, expected.schemes, (hostile, page))
