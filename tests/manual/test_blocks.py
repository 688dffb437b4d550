"""Every fenced block of the manual is run. harness/manual.py says how, and how to add a page."""

import re
from contextlib import ExitStack

import pytest

from harness.manual import Page
from harness.manual_exempt import EXEMPT
from harness.manual_text import blocks
from harness.manual_walks import WALKS
from harness.system import ROOT

PAGES = {str(path.relative_to(ROOT / "docs")): path for path in sorted(ROOT.glob("docs/**/*.md"))}
SAMPLE = """Save this as `hello.xml`:

```xml
<process name="hello" xmlns="urn:baton:process">
  <receive operation="greet" variable="name" createInstance="yes"/>
  <reply operation="greet"><body>{hello: $name}</body></reply>
</process>
```

```console
$ baton check hello.xml
hello.xml: ok (hello)
$ api=$BATON_URL/api/v1
$ curl $api/deployments \\
    --data-binary @hello.xml
{"processes":[{"name":"hello",…
```

```js
const answer = await fetch(`${process.env.api}/processes/hello/operations/greet`, {method: "POST", body: "Ann"});
console.log(await answer.text());
```

```json
{"hello": "A…"}
```
"""


@pytest.fixture
def new_database(shared_postgres, migrated):
    with ExitStack() as cleanup:

        def new(empty=False):
            database = shared_postgres.create_database(like=None if empty else migrated)
            cleanup.callback(shared_postgres.drop_database, database)
            return database

        yield new


@pytest.fixture
def open_page(new_database, partner, new_node, tmp_path):
    with ExitStack() as cleanup:

        def opened(path):
            page = Page(path, tmp_path, new_node, new_database, partner)
            cleanup.callback(page.shell.close)
            return page

        yield opened


@pytest.fixture
def follow(open_page, tmp_path):
    def followed(text):
        (tmp_path / "new.md").write_text(text)
        open_page(tmp_path / "new.md").finish()

    return followed


@pytest.mark.parametrize("name", [name for name, path in PAGES.items() if re.search("```|~~~", path.read_text())])
def test_every_block_of_a_page_runs_as_written(open_page, name):
    page = open_page(PAGES[name])
    if walk := WALKS.get(PAGES[name].name):
        walk(page)
    page.finish()


def test_a_new_page_needs_no_code(follow):
    follow(SAMPLE)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```\nanything\n```", "no test runs the block at new.md:1"),
        ("1. In a list:\n\n   ```json\n   {}\n   ```", "no test runs the block at new.md:3"),
        ("Save this as `unused.csv`:\n```csv\na,b\n```", "no test runs the block"),
        ("```sh\nmake unheard-of\n```", "needs an exemption"),
        ("```sh\necho http://elsewhere.invalid\n```", "not the test's own"),
        ("```sh\ncurl $BATON_URL/api/v1/nothing\n```", "404"),
        ("```console\n$ echo one\ntwo\n```", "last saw 'one"),
    ],
)
def test_a_block_that_is_wrong_or_that_nothing_runs_fails(follow, block, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(block)


def test_no_walk_or_exemption_outlives_its_blocks():
    text = "".join(block.text for path in PAGES.values() for block in blocks(path))

    with_blocks = [path.name for path in PAGES.values() if blocks(path)]
    assert [name for name in WALKS if with_blocks.count(name) != 1] == []
    assert [row.pattern for row in EXEMPT if not re.search(row.pattern, text, re.MULTILINE)] == []
