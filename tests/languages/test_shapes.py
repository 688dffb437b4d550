"""Stored instances refer to activities and variables by number, so a source must always compile to one shape.

If a digest here changes, every stored version like it stops running. Repair the compiler, and never the digest.
"""

from harness import ROOT

SAMPLES = ROOT / "api/tests/fuzz/samples"
RELEASED = {
    "Claim 1": "73ec461e363c8f43",
    "batch 1": "87888ef8069dd358",
    "nightly 1": "43ca96ae6e4b71c4",
    "order 1": "daef3c15ba9732bc",
    "order 2": "daef3c15ba9732bc",
    "price 1": "1bc3ab681b22e1c5",
    "sorter 1": "7bfc341adc8f6cbc",
    "trip 1": "78735eacbbb3d76a",
}
SAMPLED = {"Shop 1": "ae2a9ac69fb48028", "control 1": "51d2df2df15a37c8", "messages 1": "e7ff72d7603cfc42"}


def shapes(database):
    query = "select process || ' ' || version, left(encode(shape, 'hex'), 16) from baton.process_versions"
    return dict(database.query(query))


def test_the_versions_of_the_first_release_are_given_the_shapes_that_they_had(private_postgres, database, start_node):
    database.query((ROOT / "tests/fixtures/release-0.1.sql").read_text())

    start_node()

    assert shapes(database) == RELEASED


def test_every_kind_of_activity_keeps_its_shape(api, database):
    api.deploy_files({file.name: file.read_bytes() for file in SAMPLES.iterdir()})

    assert shapes(database) == SAMPLED
